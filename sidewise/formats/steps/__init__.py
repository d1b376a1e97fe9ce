"""Turn messages, tool calls and screen actions into steps, for all readers.

A reader gives every item to a `Conversation`, which shows it, hides it for a reason that the report counts,
or shows it raw with a warning. Nothing is dropped in silence.
"""
