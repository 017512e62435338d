"""File generated messages under a tree of topics."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import skprune

WORDS = {
    "sport": "team season match coach",
    "hockey": "puck ice goalie",
    "tennis": "racket serve court",
    "science": "theory data experiment",
    "space": "orbit launch rocket",
    "life": "cell species growth",
    "plants": "leaf root pollen",
    "birds": "nest feather song",
}
TOPICS = ["sport/hockey", "sport/tennis", "science/space"]
TOPICS += ["science/life/plants", "science/life/birds"]
rng = np.random.default_rng(0)


def message(topic):
    own = " ".join(WORDS[level] for level in topic.split("/")).split()
    stray = " ".join(WORDS.values()).split()
    return " ".join([*rng.choice(own, 5), *rng.choice(stray, 2)])


topics = rng.choice(TOPICS, 900)
texts = [message(topic) for topic in topics]
model = make_pipeline(TfidfVectorizer(), skprune.HierarchicalClassifier())
model.fit(texts[:600], topics[:600])
print(f"Hierarchical F1 on new messages: {model.score(texts[600:], topics[600:]):.3f}")

new = ["the goalie lost the puck", "the coach liked the team this season"]
print("Always a leaf:   ", model.predict(new))
model.set_params(hierarchicalclassifier__threshold=0.9)
print("Only where sure: ", model.predict(new))
words = model[0].transform(["team puck ice racket serve"])
print("Several labels:  ", model[-1].predict_labels(words, threshold=0.1))
