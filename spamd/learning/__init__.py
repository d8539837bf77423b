"""Keeping what people said about messages, and deriving the tables from it.

Writers take no locks, so a killed one blocks nobody. Each goes through `Store.update`.
"""
