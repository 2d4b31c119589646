"""Shrinks a failing case by small named passes, under one order of "smaller"."""
