# Metal compiles the text itself, so this needs nothing.
sfumato_add_part()
