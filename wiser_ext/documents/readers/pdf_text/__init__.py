"""Turns the glyphs that a PDF file places on its pages into text in reading order.

PDFium parses and draws the file. The steps after it are `glyphs`, `visibility`, `spelling`, `pieces` and
`fields`, then `lines`, `columns` and `paragraphs`. `pages` runs them, and `breaks` joins the sentences that a
column or a page has cut.
"""
