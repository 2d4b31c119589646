"""Shrinks a failing case. A pass proposes edited cases, and the reducer keeps those that are smaller and still fail.

A pass may assume a valid case, and need not keep it valid: each proposal is cleaned up and verified before it runs.
"""
