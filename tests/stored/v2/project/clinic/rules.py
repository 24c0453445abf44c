from wiser_ext import DictionaryMatcher, tagging_rule

drugs = DictionaryMatcher("drugs", ["aspirin", "insulin", "warfarin"], i_label="Drug")
CONDITIONS = open("clinic/conditions.txt").read().split()


@tagging_rule
def conditions(instance):
    return ["I-Condition" if word in CONDITIONS else "ABS" for word in instance.words]
