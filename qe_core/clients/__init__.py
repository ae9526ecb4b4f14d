"""Clients of the external programs and services that scoring can call."""
