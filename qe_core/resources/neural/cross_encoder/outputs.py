"""The order of the network's outputs. Stored weights depend on it."""

# major: logit that a reader marks a major error. severity: standardized error density.
# meaning: logit of a local change of meaning, learnt from minimal pairs alone.
SENTENCE_OUTPUTS = ("major", "severity", "meaning")
ERROR_KINDS = ("mistranslation", "omission", "addition", "unrelated", "untranslated", "repetition")
SENTENCE_VECTOR_WIDTH = 256
# A risk head's classes: no error, an error that the network sees, and gross damage of these kinds.
GROSS_KINDS = ERROR_KINDS[:4]
