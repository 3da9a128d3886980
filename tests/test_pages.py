import re
from html.parser import HTMLParser

from semai_jax.pages import page, table, tag
from semai_jax.pages.plots import plot

AWKWARD = "</title><script>alert(1)</script> & \"a\" 'b' $x^$ é"


class Seen(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.texts, self.ids = set(), [], []
        self.feed(document)

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.ids += [value for key, value in attributes if key == "id"]

    def handle_data(self, data):
        self.texts.append(data)


def test_text_stays_text_wherever_it_is_put():
    drawing = plot(AWKWARD, lambda axes: axes.set_xlabel(AWKWARD))
    seen = Seen(page(AWKWARD, AWKWARD, tag("p", AWKWARD), table([[AWKWARD]], [AWKWARD]), drawing))
    assert "script" not in seen.tags
    assert seen.texts.count(AWKWARD) == 7


def test_a_name_that_is_not_valid_text_can_be_written():
    assert "a\ufffdb\ufffd".encode() in page("a\udcffb\u202e").encode()


def test_a_page_fetches_nothing_and_its_plots_keep_apart():
    def document():
        return page("Two", *(plot(name, lambda axes: axes.plot([1, 3])) for name in "ab"))

    text = document()
    ids = Seen(text).ids
    assert "http" not in text.replace("http-equiv", "") and text == document()
    assert len(set(ids)) == len(ids)
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', text)) <= set(ids)
