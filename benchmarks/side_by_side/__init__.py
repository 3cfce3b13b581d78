"""The same models in plainbayes, NumPyro and PyMC.

Each library has a module of its own, so that a process imports only the one that it times.
"""
