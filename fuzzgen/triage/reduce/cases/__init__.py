"""The passes for a generated case. Each proposes edited cases.

A pass may assume a valid case, and need not keep it valid: each proposal is cleaned up and verified before it runs.
"""
