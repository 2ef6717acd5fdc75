"""The interpreter of constants that aabe892 released. Boundwatch itself uses `collectors.launches.host_code`.

Its types have no counterpart there, so it is kept whole for programs that import it. Do not extend it.
"""
