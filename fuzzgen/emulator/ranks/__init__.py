"""Runs a program for several devices in one process. Each device is a rank."""
