# The frameworks are loaded at run time, so this builds everywhere.
sfumato_add_part()
