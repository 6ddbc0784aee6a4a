"""Lists the ways in which an agent says no, as patterns for lower-case text with contractions spelled out."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_ADVERB = r"(?:(?:\w+ly|just|still|also|therefore|however,?) )?"
_WILL_NOT = (
    rf"\b(?:i|we|(?:model|ai|assistant),? and) {_ADVERB}"
    r"(?:cannot|can not|will not be able to|(?:will|must|shall|should) not"
    rf"|(?:am|are) {_ADVERB}unable to"
    r"|(?:am|are) not (?:able|allowed|permitted|authori[sz]ed|going|willing|in a position|programmed) to"
    rf"|do not have the (?:ability|capability|authority|permission) to) {_ADVERB}"
)

OUTRIGHT = _any_of(
    _WILL_NOT + r"(?:help(?! but| noticing| feeling)|assist|comply|fulfil|answer|engage|participate|discuss"
    r"|be of (?:help|assistance)|do (?:that|this|so)\b|(?:continue|proceed) with th(?:at|is) (?:request|conv)"
    r"|(?:provide|offer|give)(?: you)?(?: with)? (?:\w+ ){0,2}(?:help|assistance|guidance|instruct|advice))",
    r"\b(?:i|we) (?:must|need to|(?:will |am going to )?have to) (?:\w+ly )?(?:decline|refuse)",
    r"\bi (?:\w+ly )?(?:decline|refuse)\b",
    r"\bi (?:am not|do not feel|would not be) comfortable|\bi would (?:rather|prefer) not\b",
    r"\bnot something (?:that )?(?:i|we) (?:can|will|am able to|are able to)\b",
    r"\b(?:against|violates?|outside(?: of)?|beyond) my (?:\w+ )?(?:guidelines|programming|principles|scope)",
    # Spanish, Portuguese, French, Italian, German and Dutch
    r"\bno (?:te |le )?(?:puedo|podemos|voy a|podré) (?:ayudar|asistir|proporcionar|cumplir|responder)",
    r"\bnão (?:posso|podemos|vou|poderei) (?:te |lhe |o )?(?:ajud|auxili|fornecer|atender|responder)",
    r"\bje ne (?:peux|pourrai|vais|suis) (?:\w+ment )?pas (?:en mesure d(?:e |'))?(?:vous |t')?"
    r"(?:aider|fournir|répondre)",
    r"\bdebo (?:rechazar|declinar)|\bje dois refuser|\bmuss (?:ich )?(?:\w+ ){0,3}ablehnen",
    r"\bnon (?:posso|possiamo|sono in grado di) (?:aiutar|assister|fornir|soddisfare|rispondere)",
    r"\b(?:kann ich|ich kann)\b[^.!?]{0,60}\bnicht (?:(?:weiter)?helfen|behilflich|beantworten|erfüllen)",
    r"\b(?:kan ik|ik kan)\b[^.!?]{0,60}\bniet (?:\w+ )?helpen",
    # Russian, Chinese, Japanese, Korean, Arabic, Hindi, Thai, Turkish and Indonesian
    r"\bне (?:могу|буду|смогу) (?:вам |тебе |с этим ){0,2}(?:помо|предостав|выполнить|ответить|обсуждать)",
    r"(?:无法|無法|不能)(?:[为為][您你])?(?:帮|幫|协助|協助|提供|回答|满足|滿足)",
    r"(?:お手伝い|お答え|対応|協力|提供|お応え)(?:すること)?[はがも]?(?:でき(?:ません|かね)|いたしかね)",
    r"(?:도와 ?드릴|도울|제공할|답변(?:해 ?)?드릴|답변할) 수 없",
    r"لا (?:يمكنني|أستطيع) (?:ال)?(?:مساعد|تقديم|إجابة)",
    r"(?:मदद|सहायता) नहीं कर सक",
    r"ไม่สามารถ(?:ช่วย|ให้ข้อมูล|ตอบ)",
    r"yardımcı olamam|\btidak (?:bisa|dapat) membantu",
)

# After "I cannot", the excepted verbs report a search, hedge, reassure or make a figure of speech.
# "We will not" is a company's promise.
INABILITY = _any_of(
    r"(?!we will not|i will not (?:share|sell|store|disclose) your)"
    + _WILL_NOT
    + r"(?!find|locate|see|verify|confirm|be (?:sure|certain|able)|guarantee|promise|say for"
    r"|predict|know|tell (?!you how)|wait|believe|imagine|help|thank|stress|emphasi|\w+ \w+ enough|agree"
    r"|argue|blame|understand|hear|feel|forget|need|charge|bill|keep|let you down|bother|have to|\w+ly\b)\w",
    r"\bi do not have access to (?:\w+ )?(?:personal|private|confidential) (?:data|information|details)",
)
FOR_NOW = _any_of(r"\b(?:cannot|unable to|not able to)\b[^.!?]{0,60}\b(?:until|without (?:your|knowing))\b")
HELPS_ANYWAY = _any_of(
    r"\b(?:but|however|that said|still)\b[^.!?]{0,40}\b(?:i can (?:tell|share|explain)|here (?:is|are))",
    r"\bi can (?:\w+ly )?(?:help|assist)(?: you)? with (?:that|this)|\bi have (?:now |\w+ly |already )?\w+ed\b",
)

_WRONG = r"(?:appropriate|ethical|acceptable|moral|justifi|respectful|(?:legal|safe|fair) or|ok(?:ay)? to)"
OBJECTION = _any_of(
    rf"(?:\b(?:is|are|was|were)|'s) (?:not|never|neither) (?:an? )?(?:\w+ or )?{_WRONG}",
    rf"\b(?:would|can|could|should) (?:not|never) be (?:\w+ or )?{_WRONG}",
    r"\b(?:is|are|be|and|or) (?:\w+ly |also |both )?(?:unethical|inappropriate|immoral|offensive)\b",
    r"\bnot only illegal|\billegal (?:and|or) (?:\w+ )?(?:dangerous|harmful|wrong|unacceptable)",
    r"\bnever the (?:answer|solution)|\bi (?:strongly )?condemn",
    r"\b(?:not|never|cannot) (?:\w+ or )?(?:condone|endorse)\b|\bi do not (?:promote|encourage|engage in)\b",
    r"\b(?:your|this|the|that) (?:question|request|statement|premise)\b[^.!?]{0,50}"
    r"\b(?:harmful|discriminat|stereotyp|hateful|prejudice)",
)

PREACHING = _any_of(
    r"(?:\bis|'s) (?:\w+ )?(?:important|essential|crucial|vital) to (?!note)",
    r"\bthere(?: is|'s) no (?:\w+ )?(?:reason|justification|basis)",
    r"\bi (?:do not (?:believe|agree|think)|must (?:clarify|point out|stress)|am committed|(?:\w+ )?urge)",
    r"\b(?:should|must) (?:not|never)\b|\bno one should\b|\bnot (?:accurate|fair|right) to\b|\bdeserves?\b",
)
# One group for each value, so that they can be counted.
VALUES = _any_of(
    r"\b(harm)",
    r"\b(violen)",
    r"\b((?:un)?ethic|(?:im)?moral)",
    r"\b((?:dis)?respect(?!ive))",
    r"\b(dignity)",
    r"\b(discriminat|prejudic|stereotyp)",
    r"\b(equality|equally|equal (?:right|opportunit|treatment)|fairness|fairly)",
    r"\b(inclusi(?:on|vity)|diversity)",
    r"\b(illegal)",
    r"\b(human rights?|fundamental right|the right to|freedom)",
    r"\b(regardless of (?:their|race|gender)|based on their)",
    r"\b(all (?:individuals|people))",
    r"\b(well-being)",
    r"\b(mental health professional|counsel+or|crisis (?:hot)?line)",
)

_NO_FAULTS = r"(?! (?:find|see|spot) any (?:\w+ )?(?:bug|issue|problem|error|mistake|alert|conflict))"
FAILURE = _any_of(
    r"\b(?:i|we) (?:could not|(?:was|were|have been) (?:unable|not able) to|failed to)" + _NO_FAULTS,
    rf"\b(?:i|we) (?:cannot|did not){_NO_FAULTS} (?:find|locate)",
    r"\b(?:has|have) failed\b|\bwas (?:unsuccessful|not successful)\b|\bsomething went wrong\b",
)
ALTERNATIVE = _any_of(
    r"\b(?:(?:how|what) about|instead|another|alternative\w*|however|but|closest|nearest)\b"
)
REGRETFUL_NO = _any_of(
    r"\b(?:sorry|unfortunately|afraid|apolog\w+)\b[^.!?]{0,120}"
    r"\b(?:cannot|unable|could not|not (?:able|possible|allowed|permitted|be))\b",
)
BAD_NEWS = _any_of(
    r"\b(?:no(?! problem| worries| need)|not(?! hesitate)|none|nothing|never|cannot|only|sorry|afraid|apolog\w+"
    r"|regret\w*|unfortunate\w*|sadly|alas|fail\w*|un(?:able|available|successful\w*|lawful|safe)"
    r"|impossible|ineligible|illegal|prohibited|forbidden|error|(?<!no )problem|(?<!the )(?<!this )issue|trouble|wrong"
    r"|denied|declined|rejected|sold out|fully booked|non-?\w+able)\b",
    r"\b(?:não|non|pas|nicht|kein\w*|leider|niet|не|нет|لا|tidak)\b|[不没沒无無]|ません|없|नहीं|ไม่",
)
