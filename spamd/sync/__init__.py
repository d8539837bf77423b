"""Learn from where people put their mail. Mailboxes are only ever read.

A pass over an account surveys its folders, compares them with the memory of the pass before,
makes the marks, and only then saves the new memory. So a pass that dies is simply done again.
"""
