"""Runs in the user's Python as `-c RUNNER MODULE SCRIPT QUESTION FD`.

It imports MODULE, calls SCRIPT's `answer` with the JSON of QUESTION, and writes the result to FD as
JSON. A script refuses a question by raising SystemExit with a sentence.
"""

import sys


def consult(module: str, script: str, question: object) -> object:
    try:
        __import__(module)
    except Exception as error:
        if isinstance(error, ImportError) and error.name == module:
            advice = "name a Python that has it with --python"
            return {"error": f"{sys.executable} has no module {module}; {advice}"}
        return {"error": f"{sys.executable} cannot import {module}: {error!r}"}
    names: dict[str, object] = {"__name__": "ampprof_script"}
    try:
        exec(script, names)
        answer = names["answer"]
        assert callable(answer)
        return answer(question)
    except SystemExit as refusal:
        return {"error": str(refusal)}
    except Exception as error:
        version = getattr(sys.modules[module], "__version__", "")
        return {"error": f"{module} {version} could not be asked: {error!r}"}


def main() -> None:
    # With -c the current folder comes first, and a json.py or paddle/ in it would be imported.
    if sys.path[:1] == [""]:
        del sys.path[0]
    import json
    import os

    module, script, question, fd = sys.argv[1:]
    del sys.argv[1:]
    result = consult(module, script, json.loads(question))
    with open(int(fd), "w", encoding="utf-8", errors="replace") as file:
        json.dump(result, file, ensure_ascii=False)
    # Unloading a framework is slow, and a device's plug-in may crash in it.
    os._exit(0)


main()
