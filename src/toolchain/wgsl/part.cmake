sfumato_add_part()
