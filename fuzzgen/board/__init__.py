"""Tools for real boards: JSON-RPC over WebSocket, batch timing, and comparing raw outputs."""
