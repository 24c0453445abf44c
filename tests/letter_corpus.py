"""A made-up language whose entities have letters of their own, so that even a random encoder can see them."""

import numpy as np

from wiser_ext import Document, Span

_random = np.random.default_rng(0)
NAMES = list(dict.fromkeys("".join(_random.choice(list("qxyz"), 6)) for _ in range(150)))
WORDS = list(dict.fromkeys("".join(_random.choice(list("abcdefgh"), 6)) for _ in range(400)))
LISTS = {"first": set(NAMES[:60]), "second": set(NAMES[50:110])}
UNLISTED, JUNK = set(NAMES[110:]), set(WORDS[:50])


def documents(count, seed=0, lists=LISTS):
    random, made = np.random.default_rng(seed), []
    for number in range(count):
        tokens = [str(word) for word in random.choice(WORDS, 9)]
        places = sorted(int(place) for place in random.choice([1, 4, 7], 2, replace=False))
        for place in places:
            tokens[place] = str(random.choice(NAMES))
        votes = {
            rule: [Span(i, i + 1, "X") for i, token in enumerate(tokens) if token in terms]
            for rule, terms in lists.items()
        }
        made.append(
            Document(str(number), tokens, spans=[Span(i, i + 1, "X") for i in places], tag_votes=votes)
        )
    return made
