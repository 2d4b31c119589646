"""The typed, frozen form of a test program. It knows no target, torch or pypto."""
