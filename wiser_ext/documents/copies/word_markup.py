"""The markup of a Word file that is known to hold nothing but layout. A copy gets no other."""

import re

NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "r": "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
    "m": "http://schemas.openxmlformats.org/officeDocument/2006/math",
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
    "wp": "http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing",
    "wps": "http://schemas.microsoft.com/office/word/2010/wordprocessingShape",
    "wpg": "http://schemas.microsoft.com/office/word/2010/wordprocessingGroup",
    "wpc": "http://schemas.microsoft.com/office/word/2010/wordprocessingCanvas",
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
    "w10": "urn:schemas-microsoft-com:office:word",
}
SHAPE_KINDS = {NAMESPACES[prefix] for prefix in ("wps", "wpg", "wpc")}
KNOWN_ADDRESSES = {*SHAPE_KINDS, "http://schemas.microsoft.com/office/word"}

_STRUCTURE = """body p r tbl tr tc txbxContent background tab ptab br cr noBreakHyphen softHyphen footnote
    endnote footnoteRef endnoteRef separator continuationSeparator pgNum drawing pict"""
_OF_RUNS = """rPr rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint
    noProof snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd
    fitText vertAlign rtl cs em lang eastAsianLayout specVanish oMath"""
_OF_PARAGRAPHS = """pPr pStyle keepNext keepLines pageBreakBefore framePr widowControl numPr ilvl numId
    suppressLineNumbers pBdr top left bottom right start end between bar tabs suppressAutoHyphens kinsoku
    wordWrap overflowPunct topLinePunct autoSpaceDE autoSpaceDN bidi adjustRightInd ind contextualSpacing
    mirrorIndents suppressOverlap jc textDirection textAlignment textboxTightWrap outlineLvl cnfStyle"""
_OF_TABLES = """tblPr tblPrEx tblStyle tblpPr tblOverlap bidiVisual tblStyleRowBandSize tblStyleColBandSize
    tblW tblCellSpacing tblInd tblBorders insideH insideV tblLayout tblCellMar tblLook tblGrid gridCol trPr
    gridBefore gridAfter wBefore wAfter cantSplit trHeight tblHeader tcPr tcW gridSpan hMerge vMerge tcBorders
    tl2br tr2bl noWrap tcMar tcFitText vAlign hideMark"""
_OF_SECTIONS = """sectPr footnotePr endnotePr pos numFmt numStart numRestart type pgSz pgMar pgBorders
    lnNumType pgNumType cols col noEndnote titlePg rtlGutter docGrid"""
_OF_STYLES = """docDefaults rPrDefault pPrDefault style basedOn next link uiPriority semiHidden unhideWhenUsed
    qFormat tblStylePr"""
_OF_LISTS = """abstractNum multiLevelType styleLink numStyleLink lvl lvlRestart isLgl suff lvlText legacy
    lvlJc num abstractNumId lvlOverride startOverride"""
_SETTINGS = """displayBackgroundShape mirrorMargins gutterAtTop defaultTabStop autoHyphenation hyphenationZone
    evenAndOddHeaders characterSpacingControl compat compatSetting themeFontLang clrSchemeMapping"""
WORD_ELEMENTS = frozenset(
    f"""{_STRUCTURE} {_OF_RUNS} {_OF_PARAGRAPHS} {_OF_TABLES} {_OF_SECTIONS} {_OF_STYLES} {_OF_LISTS}
    {_SETTINGS}""".split()
)
STYLE_REFERENCES = frozenset("pStyle rStyle tblStyle basedOn next link styleLink numStyleLink".split())
FONT_ATTRIBUTES = frozenset("ascii hAnsi cs eastAsia font typeface".split())
# The words in the names of Word's own styles, by which programs know a heading or a list.
STYLE_WORDS = frozenset(
    """accent address annotation balloon bibliography block body book bullet caption closing colorful continue
    dark date default emphasis endnote envelope figures first followedhyperlink font footer footnote grid
    header heading html hyperlink indent index intense light line list medium no normal number of page
    paragraph placeholder plain preformatted quote reference salutation shading signature spacing strong
    subtitle subtle table text title toc web""".split()
)

# DrawingML has hundreds of elements for geometry and colour. Only these lead to text or to other files.
NOT_IN_A_DRAWING = frozenset(
    "extLst hlinkClick hlinkHover hlinkMouseOver objectDefaults extraClrSchemeLst custClrLst txSp".split()
)
DRAWING_TEXTS = ("posOffset", "align")
VML_ELEMENTS = frozenset(
    "shape shapetype rect roundrect oval line group textbox textpath stroke fill path formulas f wrap".split()
)
VML_ATTRIBUTES = frozenset(
    """type coordsize coordorigin fillcolor filled strokecolor stroked strokeweight arcsize from to inset on
    opacity joinstyle dashstyle fitshape textpathok eqn adj path spt anchorx anchory hr hrstd""".split()
)
VML_SHAPE_TYPE = re.compile(r"#?_x0000_t\d{1,3}")
VML_VALUE = re.compile(r"[a-z\d#@,.%\-\[\] ]*")
VML_STYLE = re.compile(
    r"(position|left|top|width|height|z-index|rotation|flip|font-size|v-text-anchor|margin-\w+"
    r"|mso-(position|wrap|width|height|fit)-[a-z-]+):[a-z\d.%\- ]+"
)

# A keyword, a language, a number with its unit, a colour, a script, one sign, or a shape's formula.
PLAIN_VALUE = re.compile(
    r"[a-z][A-Za-z\d-]{0,60}|-?[\d.]+(%|[a-z]{2})?|[\dA-Fa-f]{2,20}|.?|(val|[-+*/?:]{2})( -?[a-z\d]\w*){1,3}"
)
SCRIPT = re.compile(r"[A-Z][a-z]{3}")
PAGE_FIELD = re.compile(r"(?i)\s*(PAGE|NUMPAGES|SECTIONPAGES)(\s+\\\*\s*(MERGEFORMAT|Arabic|roman))*\s*")
