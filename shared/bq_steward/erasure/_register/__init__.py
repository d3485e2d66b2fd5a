"""Who is to be erased: files of people, their keyed hashes, and the records about them."""
