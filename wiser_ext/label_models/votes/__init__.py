"""The rules' votes as arrays, which is all that a label model sees."""
