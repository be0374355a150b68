"""Prove that a server would reject some SQL, without a grammar of all that it would accept.

Each check knows one kind of slip and says nothing of what it does not recognise, so that unusual SQL is at worst a
gap. Messages name keywords and punctuation only, since a misquoted string reads as code.
"""
