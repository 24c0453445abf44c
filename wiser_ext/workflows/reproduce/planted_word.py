"""A made-up Word file with identifiers in every place that can hold one."""

import io
import zipfile

from wiser_ext.documents.copies.word_markup import NAMESPACES

_MORE_NAMESPACES = {
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
    "pic": "http://schemas.openxmlformats.org/drawingml/2006/picture",
}
_DECLARED = " ".join(f'xmlns:{name}="{address}"' for name, address in (NAMESPACES | _MORE_NAMESPACES).items())


def word_file(name: str, sentence: str, secret: str) -> bytes:
    """The `name` and the `sentence` go where a person sees them, and the `secret` everywhere else."""
    joined = secret.replace(" ", "")
    shown = _paragraph(_run(sentence))
    unseen = _paragraph(_run(secret))
    parts = {
        "header1": ("hdr", shown + _paragraph(_watermark(name, secret))),
        "header2": ("hdr", unseen),  # That of a first page, which the section does not use.
        "footer": ("ftr", _paragraph(_run(f"{name}, "), _field("PAGE", "1"))),
        "footnotes": (
            "footnotes",
            f'<w:footnote w:id="1">{shown}</w:footnote><w:footnote w:id="2">{unseen}</w:footnote>',
        ),
        "endnotes": ("endnotes", f'<w:endnote w:id="1">{shown}</w:endnote>'),
        "comments": ("comments", f'<w:comment w:id="1" w:author="{secret}">{unseen}</w:comment>'),
        "settings": ("settings", f'<w:docVars><w:docVar w:name="a" w:val="{secret}"/></w:docVars>'),
        "styles": (
            "styles",
            f"""<w:style w:type="paragraph" w:styleId="{joined}"><w:name w:val="{secret}"/>
            <w:aliases w:val="{secret}"/><w:rPr><w:rFonts w:ascii="{name}"/><w:b/></w:rPr></w:style>
            <w:style w:type="character" w:styleId="Unseen"><w:rPr><w:vanish/></w:rPr></w:style>""",
        ),
        "numbering": (
            "numbering",
            f"""<w:abstractNum w:abstractNumId="1"><w:name w:val="{secret}"/>
            <w:lvl w:ilvl="0"><w:start w:val="1"/><w:lvlText w:val="{name} %1."/></w:lvl>
            <w:lvl w:ilvl="1"><w:lvlText w:val="{secret} %2"/></w:lvl></w:abstractNum>
            <w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>""",
        ),
    }
    links = [_link(part, part.rstrip("12"), f"{part}.xml") for part in parts]
    links += [
        _link("web", "hyperlink", f"https://example.org/{joined}"),
        _link("photo", "image", "media/1.png"),
    ]
    body = _body(name, sentence, secret)
    members = {
        "_rels/.rels": _links([_link("main", "officeDocument", "word/document.xml")]),
        "word/_rels/document.xml.rels": _links(links),
        "word/document.xml": f"<w:document {_DECLARED}><w:body>{body}</w:body></w:document>",
        **{f"word/{part}.xml": f"<w:{tag} {_DECLARED}>{xml}</w:{tag}>" for part, (tag, xml) in parts.items()},
    }
    others = (
        "docProps/core.xml docProps/custom.xml docProps/thumbnail.jpeg customXml/item1.xml word/people.xml"
    )
    others += f" word/media/1.png word/glossary/document.xml word/vbaProject.bin word/embeddings/{joined}.bin"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = secret.encode()
        for member, xml in members.items():
            archive.writestr(member, xml)
        for member in others.split():
            archive.writestr(member, secret.encode("utf-16" if member.endswith(".bin") else "utf-8"))
    return content.getvalue()


def _body(name: str, sentence: str, secret: str) -> str:
    joined = secret.replace(" ", "")
    shown = _paragraph(_run(sentence))
    unseen = _paragraph(_run(secret))
    change = f'w:id="1" w:author="{secret}"'
    menu = f'<w:ddList><w:listEntry w:val="{name}"/><w:listEntry w:val="{secret}"/></w:ddList>'
    paragraphs = [
        [
            f'<w:pPr><w:pStyle w:val="{joined}"/><w:pPrChange {change}/></w:pPr><!-- {secret} -->',
            _run(sentence),
        ],
        [_run(name[:3], "<w:i/>"), _run(name[3:-4]), _run(name[-4:], "<w:b/>"), _run(" vuelve hoy.")],
        ['<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>', _run("Reposo.")],
        [_run(secret, "<w:vanish/>"), _run(secret, '<w:rStyle w:val="Unseen"/>'), _run("Sin cambios.")],
        [f"<w:del {change}><w:r><w:delText>{secret}</w:delText></w:r></w:del>"],
        [f"<w:moveFrom {change}>{_run(secret)}</w:moveFrom><w:ins {change}>{_run(sentence)}</w:ins>"],
        [f'<w:bookmarkStart w:id="1" w:name="{joined}"/><w:permStart w:id="2" w:ed="{secret}"/>'],
        [f'<w:hyperlink r:id="web" w:tooltip="{secret}" w:anchor="{joined}">{_run(name)}</w:hyperlink>'],
        [_field(f'HYPERLINK "mailto:{joined}@example.org"', name)],
        [f'<w:fldSimple w:instr="DOCPROPERTY {joined}">{_run(name)}</w:fldSimple>'],
        [_field("FORMDROPDOWN", "", f'<w:ffData><w:name w:val="{joined}"/>{menu}</w:ffData>')],
        [
            f'<w:sdt><w:sdtPr><w:alias w:val="{secret}"/></w:sdtPr>',
            f"<w:sdtContent>{_run(name)}</w:sdtContent></w:sdt>",
        ],
        [f'<w:smartTag w:element="{joined}">{_run(name)}</w:smartTag>'],
        [f"<w:r><w:ruby><w:rt>{_run(secret)}</w:rt><w:rubyBase>{_run(name)}</w:rubyBase></w:ruby></w:r>"],
        [f"<m:oMath><m:r><m:t>{name}</m:t></m:r></m:oMath>"],
        [f'<w:r><w:{kind}Reference w:id="1"/></w:r>' for kind in ("footnote", "endnote", "comment")],
        [_text_box(shown, unseen, secret)],
        [_drawing(_MORE_NAMESPACES["pic"], '<pic:pic><a:blip r:embed="photo"/></pic:pic>', secret)],
        [f'<w:r><w:object><o:OLEObject ProgID="{joined}"/></w:object></w:r>'],
    ]
    return f"""{"".join(_paragraph(*content) for content in paragraphs)}
        <w:tbl><w:tblPr><w:tblCaption w:val="{secret}"/></w:tblPr>
        <w:tblGrid><w:gridCol w:w="8000"/></w:tblGrid>
        <w:tr><w:tc><w:tcPr><w:vMerge w:val="restart"/></w:tcPr>{shown}</w:tc></w:tr>
        <w:tr><w:tc><w:tcPr><w:vMerge/></w:tcPr>{unseen}</w:tc></w:tr>
        <w:tr><w:trPr><w:del {change}/></w:trPr><w:tc>{unseen}</w:tc></w:tr></w:tbl><w:p/>
        <w:sectPr><w:headerReference w:type="default" r:id="header1"/>
        <w:headerReference w:type="first" r:id="header2"/><w:footerReference w:type="default" r:id="footer"/>
        </w:sectPr>"""


def _run(text: str, properties: str = "") -> str:
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def _paragraph(*content: str) -> str:
    return f"<w:p>{''.join(content)}</w:p>"


def _field(code: str, result: str, form: str = "") -> str:
    def mark(kind: str, content: str = "") -> str:
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'

    instruction = f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return mark("begin", form) + instruction + mark("separate") + _run(result) + mark("end")


def _drawing(kind: str, content: str, secret: str) -> str:
    return f"""<w:r><w:drawing><wp:inline><wp:extent cx="4000000" cy="600000"/>
        <wp:docPr id="1" name="{secret}" descr="{secret}" title="{secret}">
        <a:hlinkClick r:id="web"/></wp:docPr>
        <a:graphic><a:graphicData uri="{kind}">{content}</a:graphicData></a:graphic>
        </wp:inline></w:drawing></w:r>"""


def _text_box(shown: str, unseen: str, secret: str) -> str:
    """Word stores it twice, and shows the second form only in old programs."""
    shape = f"""<wps:wsp><wps:cNvSpPr txBox="1"/><wps:spPr><a:xfrm><a:off x="0" y="0"/>
        <a:ext cx="4000000" cy="600000"/></a:xfrm><a:prstGeom prst="rect"/></wps:spPr>
        <wps:txbx><w:txbxContent>{shown}</w:txbxContent></wps:txbx><wps:bodyPr/></wps:wsp>"""
    old_shape = f"<v:rect><v:textbox><w:txbxContent>{unseen}</w:txbxContent></v:textbox></v:rect>"
    return f"""<mc:AlternateContent><mc:Choice Requires="wps">{_drawing(NAMESPACES["wps"], shape, secret)}
        </mc:Choice><mc:Fallback><w:r><w:pict>{old_shape}</w:pict></w:r></mc:Fallback></mc:AlternateContent>"""


def _watermark(name: str, secret: str) -> str:
    return f"""<w:r><w:pict><v:shape id="{secret}" alt="{secret}" type="#_x0000_t136"
        style="width:90pt;height:20pt;font-family:{secret}">
        <v:textpath string="{name}"/></v:shape></w:pict></w:r>"""


def _link(link_id: str, kind: str, target: str) -> str:
    return f'<Relationship Id="{link_id}" Type="{NAMESPACES["r"]}/{kind}" Target="{target}"/>'


def _links(links: list[str]) -> str:
    return f"<Relationships>{''.join(links)}</Relationships>"
