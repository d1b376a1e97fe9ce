"""One module for each kind of channel, named as the kind is stored.

To add one, add a module here that defines `SERVICE`. It is found by being here, and needs no migration.
"""
