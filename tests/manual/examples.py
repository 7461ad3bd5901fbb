"""The examples in README.md and docs/, found by parsing them."""

import ast
import re
import shlex
import textwrap
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
LIVE_PAGES = ["cars", "cockpit", "reinforce", "start", "udacity"]
FENCE_OR_CODE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$|`([^`\n]+)`", re.MULTILINE | re.DOTALL)
OUTPUT_OPTIONS = {"-o", "--record", "--report", "--videos", "--picture", "--film"}
OUTPUT_ARGUMENTS = {"Recorder": 0, "write_picture": 0} | dict.fromkeys(
    ("train", "reinforce", "convert", "make_video", "write_report", "run_studies", "save_base"), 1
)


@dataclass(frozen=True)
class Example:
    kind: str  # shell, python, file (one for the reader to save), or mention (a command or a name in running text)
    text: str
    where: str
    name: str = ""  # of a file

    @property
    def words(self):
        """A command's words, or a program's strings."""
        if self.kind == "shell":
            return shlex.split(self.text)
        nodes = ast.walk(ast.parse(self.text))
        return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]

    @property
    def outputs(self):
        """The files and folders that it promises."""
        if self.kind == "python":
            calls = [node for node in ast.walk(ast.parse(self.text)) if isinstance(node, ast.Call)]
            places = [(call, OUTPUT_ARGUMENTS.get(ast.unparse(call.func).split(".")[-1])) for call in calls]
            return [ast.literal_eval(call.args[at]) for call, at in places if at is not None]
        words = self.words
        if words[1:3] == ["car", "init"]:
            return ["car.toml"]
        return [after for word, after in pairwise(words) if word in OUTPUT_OPTIONS]


def examples_on(page):
    text = page.read_text("utf-8")
    for found in FENCE_OR_CODE.finditer(text):
        language, block, code = found.groups()
        line = 1 + text.count("\n", 0, found.start())
        where = f"{page.name}:{line}"
        if code:
            if code.startswith(("copycar", "torchrun")):
                yield Example("python" if _is_whole_call(code) else "mention", code, where)
            continue
        block = textwrap.dedent(block)
        if language == "python":
            named = re.match(r"# (\w+\.py)\n", block)
            yield Example("file", block, where, named[1]) if named else Example("python", block, where)
        elif re.search(r"^corner ", block, re.MULTILINE):
            yield Example("file", block, where, "my.track")
        elif language != "mermaid":
            for number, command in enumerate(block.splitlines(), line + 1):
                if command := re.split(r"\s{2,}|(?:^|\s)#", command.strip())[0]:  # the rest is a remark
                    yield Example("shell", command, f"{page.name}:{number}")


def _is_whole_call(code):
    """One that needs no variable of the reader's."""
    try:
        call = ast.parse(code, mode="eval").body
    except SyntaxError:
        return False
    names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
    return isinstance(call, ast.Call) and names == {"copycar"}
