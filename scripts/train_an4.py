"""Trains models/an4. It is `harpynet train` with every default.

python scripts/train_an4.py DATA
"""

import harpynet
from common import CLONE
from common.options import data_parser

OUTPUT = CLONE / "models" / "an4"


def main():
    parser = data_parser(__doc__)
    parser.add_argument("-j", "--jobs", type=int)
    arguments = parser.parse_args()
    speech, lexicon = arguments.data / "speech/an4-train", arguments.data / "grammars/an4.dic"
    report = harpynet.train(speech, lexicon, OUTPUT, jobs=arguments.jobs)
    for key, cause in (report.unread | report.unaligned).items():
        print(f"left out {key}: {cause}")
    print(f"{OUTPUT}: from {report.n_utterances} utterances")


if __name__ == "__main__":
    main()
