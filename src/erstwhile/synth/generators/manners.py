"""Rows of ordinary talk: greetings, remembering what was said, and asking what a broken question meant."""

from collections.abc import Iterator
from random import Random

from erstwhile.synth.generators.material import Material
from erstwhile.synth.generators.reckoning import arithmetic, calendar, measures
from erstwhile.synth.generators.wording import exchange, fill, in_words
from erstwhile.synth.rows import Row, conversation

_ADDRESS = "[||||, sir|, madam|, friend|, my friend| there| again| to you]"
_OFFER = (
    "[how may I [serve|help|be of use to] you?"
    "|what [would you like to know|shall we talk of|can I do for you]?"
    "|I am [glad|pleased|happy] to see you.|I hope you are well.|I am at your service."
    "|pray, what brings you here?]"
)
_WELCOME = f"[good day|good day to you|how do you do|well met|good day, my friend]. {_OFFER}"
_TALK = (
    (8, f"hello{_ADDRESS}[|.|!]", _WELCOME),
    (
        5,
        f"[hi|hey|hullo|hallo|hiya|howdy|greetings|ahoy|good day|well met|heya|yo]{_ADDRESS}[|.|!]",
        _WELCOME,
    ),
    *(
        (2, f"[good {time}|good {time}|{time}]{_ADDRESS}[.|!]", f"good {time}[| to you]. {_OFFER}")
        for time in ("morning", "afternoon", "evening")
    ),
    (
        5,
        "[|||hello, |hi, |good day. ][how are you[| today| doing| this morning]|how do you do|how goes it"
        "|are you well|how have you been|how is it going|what's up|what is new]?",
        "[very well|I am very well|tolerably well|quite well], [I thank you|thank you]. "
        "[and how are you?|I hope you are the same.|and yourself?]",
    ),
    (
        2,
        "[I am|I'm|I feel] [well|very well|fine|quite well|happy|in good spirits]"
        "[|, thank you|, thanks| today].",
        f"I am [|very |heartily ]glad to hear it.[| {_OFFER}]",
    ),
    (
        2,
        "[I am|I'm|I feel] [|very |rather |so ][tired|sad|unwell|lonely|cold|worried|bored|unhappy][| today]"
        ".",
        "I am [|very |truly ]sorry to hear it. [I hope to-morrow will be kinder.|will you tell me of it?"
        "|rest a while.]",
    ),
    (
        3,
        "[thank you|thanks|many thanks|thank you very much|much obliged|thanks a lot|that was helpful]"
        "[||, sir|, friend][.|!]",
        "[you are [|very |most ]welcome|it is a pleasure|pray do not mention it]"
        ".[| ask me whatever else you please.]",
    ),
    (
        3,
        "[goodbye|good-bye|bye|farewell|I must go|see you later|see you soon|that is all]"
        "[||, sir|, friend| for now][.|!]",
        "[good-bye|farewell][|, my friend]. [I hope we shall meet again.|I wish you well.|come again soon.]",
    ),
    (
        1,
        "good night[||, sir|, friend][.|!]",
        "good night[| to you]. [sleep well.|I wish you pleasant dreams.]",
    ),
    (
        3,
        "[|hello, |pray, ][who are you|what are you|what is your name|what shall I call you"
        "|to whom am I speaking"
        "|are you a [person|man|machine]]?|[introduce yourself|tell me about yourself].",
        "I am [no person, but|only] a machine that has learned to talk from books"
        "[.|, and I have no name.|, and I know only what they told me.]",
    ),
    (
        2,
        "[what can you do|can you help me|may I ask you something|can I ask a question|are you there"
        "|is anyone there]?"
        "|I [have a question|need your help|want to talk].",
        "[ask what you please|I am listening|put your question], and I will answer as well as I can.",
    ),
    (
        2,
        "[yes|no|very well|I see|all right|okay|ok|indeed|good|sure|quite so|how interesting][|.|!]",
        "[very good|very well|just so]. [is there anything else?|what shall we talk of next?]",
    ),
    (
        1,
        "[sorry|I am sorry|forgive me|excuse me|my mistake][.|!]",
        "[there is no harm done|think nothing of it]. pray go on.",
    ),
    (
        1,
        "[you are [wrong|mistaken]|that is [wrong|not right|not true]|I doubt that][.|!]",
        "[it may well be so|I am often mistaken]. you would do well to consult a good book.",
    ),
)

_NAMES = (
    "Alice Ann Arthur Catherine Charles Clara Daniel Edith Edward Eliza Emma Frances George Hannah Harriet "
    "Henry "
    "Isaac Jane John Joseph Lucy Margaret Martha Mary Matthew Peter Philip Rachel Richard Robert Ruth "
    "Samuel Sarah "
    "Susan Thomas Walter William"
).replace(" ", "|")
_TOWNS = (
    "Bath|Boston|Bristol|Dover|Dublin|Edinburgh|Exeter|Glasgow|Leeds|London|Norwich|Oxford|Philadelphia|York"
)
_TRADES = "baker|blacksmith|carpenter|clerk|farmer|gardener|miller|printer|sailor|schoolmaster|tailor|weaver"
_COLOURS = "blue|brown|crimson|green|grey|purple|red|scarlet|white|yellow"
# The values of a fact, how it is told, how it is received, how it is asked for, and how it is given back.
_FACTS = (
    (
        _NAMES,
        "[|hello, |good day. ][my name is|I am called|you may call me|I am] {x}.",
        "I am [glad|pleased] to know you, {x}.",
        "[what is my name|who am I|do you remember my name]?",
        "your name is {x}.",
    ),
    (
        _TOWNS,
        "[I live in|my home is in] {x}.",
        "I hope you are happy in {x}.",
        "where [do I live|is my home]?",
        "you live in {x}.",
    ),
    (
        _TRADES,
        "I am a {x}[| by trade].",
        "a {x} does useful work.",
        "what [is my trade|do I do for a living]?",
        "you are a {x}.",
    ),
    (
        _COLOURS,
        "[my favourite colour is {x}|the colour I like best is {x}].",
        "{x} is a handsome colour.",
        "[which colour do I like best|what is my favourite colour]?",
        "you like {x} best.",
    ),
    (
        "Bess|Dash|Fido|Flora|Hector|Juno|Nero|Pilot|Rover|Tray",
        "[I have a dog named|my dog is called] {x}.",
        "{x} is a good name for a dog.",
        "what is [my dog called|the name of my dog]?",
        "your dog is called {x}.",
    ),
    (
        "|".join(map(in_words, range(8, 80))),
        "I am {x} years [old|of age].",
        "I shall remember it.",
        "[how old am I|what is my age]?",
        "you are {x} years old.",
    ),
    (
        "|".join(map(str, range(2, 200))),
        "[remember|keep in mind|do not forget] the number {x}.",
        "I shall remember it.",
        "[what|which] number did I [give you|ask you to remember]?",
        "the number was {x}.",
    ),
)

_ORDERS = "explain describe define compare name repeat translate finish count list spell".split()
_BROKEN = (
    (
        "[what is|what are|what is the|what was the|what about|what about the|tell me about"
        "|tell me about the]",
        "what",
    ),
    (
        "[who was|who is|who is he|who was she|who are they|tell me about him|what did he do"
        "|when did she die]",
        "whom",
    ),
    ("[where is it|where is|how far is it|how do I get there|where is the]", "what place"),
    (
        "[how does it work|what does it mean|is it true|how much is it|when did it happen|which one"
        "|why is that]",
        "what",
    ),
)


def greeting(_: Material, rng: Random) -> Iterator[Row]:
    weights = [weight for weight, _, _ in _TALK]
    while True:
        [(_weight, prompt, reply)] = rng.choices(_TALK, weights)
        said = fill(prompt, rng)
        yield Row(conversation(said.lower() if rng.random() < 0.3 else said, fill(reply, rng)))


def memory(material: Material, rng: Random) -> Iterator[Row]:
    asides = [make(material, rng) for make in (arithmetic, calendar, measures)]
    while True:
        facts = [(fact, rng.choice(fact[0].split("|"))) for fact in rng.sample(_FACTS, rng.choice((1, 1, 2)))]
        told = [exchange(fact[1], fact[2], rng, x=value) for fact, value in facts]
        between = [next(rng.choice(asides)) for _ in range(rng.choice((0, 0, 1, 2)))]
        fact, value = rng.choice(facts)
        recalled = exchange(
            fact[3], f"{fact[4]}|you told me, and I have not forgotten. {fact[4]}", rng, x=value
        )
        if rng.random() < 0.1:
            told, recalled = [], exchange(fact[3], "you have not [|yet ]told me.", rng)
        yield Row([message for row in (*told, *between, recalled) for message in row.messages])


def unclear(_: Material, rng: Random) -> Iterator[Row]:
    while True:
        if rng.random() < 0.6:
            yield exchange(
                "[|please |now ]{order}[| it| this| that| the| them]."
                "|[can|could|will] you {order}[| it| this| the]?",
                "{order} what?[| you have not said.| tell me, and I will try.| I must know that first.]",
                rng,
                order=rng.choice(_ORDERS),
            )
        else:
            prompt, missing = rng.choice(_BROKEN)
            reply = (
                f"of {missing} [do you speak|are you speaking]"
                "?[| you have not said.| pray finish your question.]"
            )
            yield exchange(f"[|and |so ]{prompt}[|?|...]", reply, rng)
