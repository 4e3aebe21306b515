"""Cue words for telling a document's language and subject. The lists are model-labelled."""

LANGUAGES = {
    "en": "the and of that which with was have this they their from were but not his you she had would",
    "fr": "les des une est dans qui que pour pas sur avec sont mais nous vous cette elle aux été du",
    "de": "der und das ist nicht ein eine mit von sich auf dem auch ich sie zu wird oder aber nach",
    "la": "quod cum sunt quae ut enim autem etiam esse quam atque vel hoc sed ab ejus ita quibus erat nec",
    "it": "che di della delle gli sono più nel anche questo essere alla dei degli nella perchè aveva egli",
    "es": "el los las y por como pero más sus muy cuando hay ella había esto ese tiene aunque",
    "pt": "não uma os ao dos pelo pela muito também já seu ele foi são às isso",
    "nl": "het een zijn niet dat voor ook maar aan bij uit naar wordt zij deze werd",
    "sv": "och att är för inte jag hon från eller också efter skulle någon hade",
    "da": "og ikke jeg til af på hun havde blev nogen efterat meget være",
    "pl": "się nie że jest przez jak ale już było który tego tylko",
    "cy": "yn yr ei ond mae wedi oedd ddim gyda hefyd fel eu",
    "fi": "ja että hän oli mutta kun niin ovat joka myös ole sitten",
}

# Each subject has the stems by which catalogues name it, and then words that mark its text.
# The first stem that a source's subject holds decides, so the narrow come before the wide.
SUBJECTS = {
    "mathematics": (
        "math|algebra|geometr|arithmetic|calculus",
        "equation equations theorem algebra geometry triangle triangles multiply multiplied divisor quotient "
        "denominator numerator logarithm logarithms tangent polygon integral coefficient decimal fraction "
        "fractions parallelogram sine cosine ellipse parabola integer radius subtract",
    ),
    "medicine": (
        "medic|surg|anatom|nursing|disease|physiolog|hygiene|health",
        "patient patients disease diseases symptoms tumour tumor surgeon artery arteries inflammation ulcer "
        "urine bladder dose nerves intestines abdomen pulse diagnosis acute chronic uterus membrane liver "
        "bowels pus lungs hospital nursing muscles",
    ),
    "agriculture": (
        "agricult|farm|garden|husbandry|forestry",
        "manure crops crop soil sowing tillage alfalfa pruning orchard acre irrigation clover fertilizer "
        "harrow dairy poultry grafting turnips subsoil barley",
    ),
    "technology": (
        "technolog|engineer|invention|manufactur|railroad|machine|cook|military science|naval science",
        "engine engines boiler piston valve valves machinery patent locomotive dynamo armature furnace "
        "cylinder shaft gearing voltage circuit telegraph lathe engineer pulley turbine steam invention",
    ),
    "society": (
        "social|politic|econom|education|government|sociolog",
        "wages capital commodities taxation labourers legislature congress revenue currency tariff commerce "
        "democracy treasury suffrage appropriation federal constitution profits industrial citizens",
    ),
    "history": (
        "histor|biograph|antiquit|memoir",
        "emperor empire reign army armies treaty troops dynasty siege conquest kingdom battle romans "
        "invasion throne cavalry campaign barbarians monarchy regiment",
    ),
    "science": (
        "science|physics|chemi|astronom|biolog|geolog|botan|zoolog|electric|evolution",
        "acid oxygen hydrogen molecules atoms species genus experiment experiments velocity orbit planet "
        "planets strata fossil fossils rays magnetic temperature telescope refraction carbon organisms "
        "electricity comet particles sulphuric thermometer eclipse observations specimens",
    ),
    "law": (
        r"\blaws?\b|legal|jurisprud",
        "plaintiff defendant statute affidavit jurisdiction appellant writ tort testator summons "
        "executor indictment pleading thereof verdict attorney mortgage",
    ),
    "philosophy": (
        r"^philosophy$|ethic|logic|metaphysic|psycholog|philosophy(?!.*religion)",
        "consciousness metaphysics proposition propositions syllogism perception ethics cognition morality "
        "sensations induction intuition kant plato aristotle volition philosophy ideas",
    ),
    "religion": (
        "relig|theolog|bible|christian|sermon|church",
        "christ gospel scripture scriptures apostle apostles salvation jesus baptism righteousness sins "
        "epistle resurrection psalm repentance holy prophets sacrament",
    ),
    "geography": (
        "geograph|travel|voyage|anthropolog|explor",
        "latitude longitude islands natives voyage tribes coast canoes inhabitants peninsula harbour "
        "anchored expedition glacier rivers leagues",
    ),
    "arts": (
        r"\barts?\b|music|painting|architect|sculpt",
        "painting paintings sculpture symphony composer sonata fresco architecture orchestra painter "
        "gothic melody nave opera artists",
    ),
    "literature": (
        "literat|fiction|novel|poe[mt]|drama|stories|comed|traged",
        "smiled whispered exclaimed cried replied laughed sighed murmured kissed glanced aunt mamma papa "
        "darling exeunt thee dear miss mrs asked",
    ),
}
