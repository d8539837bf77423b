"""Open archives, documents and pictures.

Native libraries do that, so each file gets a process that can reach nothing but the file's bytes.
`kinds` tells which files are worth it, `opener` asks, `confined` runs the process, and `readers`
is what runs in it.
"""
