"""The paper's mined-phrase linking rule, which puts a rule set on the paper track.

AutoNER's `dict_full.txt` holds the mentions of the test split. Use it only to compare with published scores.
"""

from wiser_ext.rules import PhraseLinker

phrase_list = PhraseLinker("phrase_list", "$WISER_DATA/dictionaries/bc5cdr/dict_full.txt", uncased=True)
