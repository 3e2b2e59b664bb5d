"""Writes the parts of the manual and the shell completions that follow from the program's tables.

usage: generate_docs.py PRINT_TABLES [--check]

`make docs` runs it. With --check it changes nothing, and exits with 1 if a file is out of date.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Written by `make docs`. Change the tables in the source, not this."
CONFIGS = " ".join(sorted(path.stem for path in ROOT.glob("configs/*.json")))


class Option(TypedDict):
    flag: str
    argument: str | None
    help: str
    heading: str | None
    choices: list[str]


class Command(TypedDict):
    name: str
    arguments: str
    summary: str
    options: list[Option]


class Field(TypedDict):
    name: str
    topic: str
    meaning: str
    release: int


TOPICS = {
    "OUTCOME": "The outcome",
    "PLACE": "Where it ran",
    "CASE": "The case",
    "METHOD": "How it ran",
    "TIME": "Times",
    "RATE": "Rates and limits",
    "ACCURACY": "Accuracy",
    "LOAD_TEST": "Added by `soak` and `peak`",
    "TIMERS": "Added by `timers`",
}


def needs_equals(option: Option) -> bool:
    return (option["argument"] or "").startswith("[=")


def separator(option: Option) -> str:
    return "" if needs_equals(option) else " "


def usage(option: Option) -> str:
    return f"{option['flag']}{separator(option)}{option['argument'] or ''}".strip()


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "."


def split_options(command: Command, first: Command) -> tuple[list[Option], list[str]]:
    """The options to describe under a command, and the flags that are as under the first one."""
    described = {(usage(o), o["help"]) for o in first["options"] if command is not first}
    own = [o for o in command["options"] if (usage(o), o["help"]) not in described]
    return own, [o["flag"] for o in command["options"] if o not in own]


def cell(text: str) -> str:
    return text.replace("|", "\\|").replace("~", "\\~")


def options_page(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        own, shared = split_options(command, commands[0])
        call = f"gemmscope {command['name']} [OPTIONS] {command['arguments']}".strip()
        lines += [f"## {command['name']}", "", f"`{call}`: {command['summary']}.", ""]
        lines += ["| Option | Meaning |", "|---|---|"]
        for option in own:
            if option["heading"] and not shared:
                lines.append(f"| **{option['heading']}** | |")
            lines.append(f"| `{cell(usage(option))}` | {cell(option['help'])} |")
        if shared:
            lines += ["", "As for `run`: " + ", ".join(f"`{flag}`" for flag in shared) + "."]
        lines.append("")
    return "\n".join(lines)


def fields_page(fields: list[Field]) -> str:
    lines = []
    for topic, title in TOPICS.items():
        rows: list[list[str]] = []
        for field in fields:
            if field["topic"] != topic:
                continue
            name = f"`{field['name']}`" + ("" if field["release"] == 1 else " (new)")
            if field["meaning"]:
                rows.append([name, field["meaning"]])
            else:
                rows[-1][0] += f", {name}"
        lines += [f"### {title}", "", "| Field | Meaning |", "|---|---|"]
        lines += [*(f"| {names} | {meaning} |" for names, meaning in rows), ""]
    return "\n".join(lines)


def roff(text: str) -> str:
    text = re.sub(r"`(.*?)`", r"\\fB\1\\fR", text.replace("-", "\\-"))
    return "\\&" + text if text.startswith((".", "'")) else text


def man_page(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        own, shared = split_options(command, commands[0])
        lines += [f".SS gemmscope {command['name']} [OPTIONS] {command['arguments']}".strip()]
        lines += [roff(sentence(command["summary"]))]
        for option in own:
            argument = option["argument"] or ""
            argument = argument and f"{separator(option)}\\fI{roff(argument)}\\fR"
            lines += [".TP", f"\\fB{roff(option['flag'])}\\fR{argument}", roff(option["help"])]
        if shared:
            lines += [".PP", roff("As for `run`: " + ", ".join(shared) + ".")]
    return "\n".join(lines) + "\n"


def takes_path(option: Option) -> bool:
    return (option["argument"] or "").strip("[]") in ("FILE", "DIR", "PATH")


def takes_config(command: Command) -> bool:
    """Whether a bundled config's name can stand for the command's file."""
    return any(o["flag"] == "--config" and takes_path(o) for o in command["options"])


def bash(commands: list[Command]) -> str:
    config_follows = "|".join(command["name"] for command in commands if takes_config(command))
    lines = [
        "_gemmscope() {",
        "    local word=$2 previous=$3 command=run words",
        "    # Bash makes three words of --flag=value.",
        "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}",
        f'    local commands="{" ".join(command["name"] for command in commands)}"',
        '    [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}',
        "    case $command in",
    ]
    for command in commands:
        flags = " ".join(option["flag"] for option in command["options"])
        lines.append(f'    {command["name"]}) words="{flags}" ;;')
    lines += ["    esac", "    [[ $word == -* ]] || words=", "    case $previous in"]
    choices = {o["flag"]: o["choices"] for c in commands for o in c["options"] if o["choices"]}
    lines += [f'    {flag}) words="{" ".join(names)}" ;;' for flag, names in choices.items()]
    lines += [
        "    esac",
        "    ((COMP_CWORD > 1)) || [[ $word == -* ]] || words=$commands",
        '    local before=${word%"${word##*,}"} # The earlier items of a list.',
        '    mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${word##*,}")',
        "    # Bash offers files only where nothing else is offered, so here it needs to be asked.",
        f"    if [[ $previous =~ ^({config_follows})$ && $word != -* ]]; then",
        f'        mapfile -t COMPREPLY < <(compgen -W "{CONFIGS}" -- "$word")',
        "        ((${#COMPREPLY[@]} > 0)) || return 0",
        '        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")',
        "        compopt -o filenames 2>/dev/null",
        "    fi",
        "}",
        "complete -o default -F _gemmscope gemmscope",
    ]
    return "\n".join(["# shellcheck shell=bash", f"# {NOTICE}", *lines, ""])


def quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def zsh(commands: list[Command]) -> str:
    names = " ".join(quoted(f"{command['name']}:{command['summary']}") for command in commands)
    lines = [
        "#compdef gemmscope",
        f"# {NOTICE}",
        f"local -a subcommands=({names})",
        "local command=run",
        "if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then",
        "    _describe command subcommands && return",
        "elif ((${subcommands[(I)${(b)words[2]}:*]})); then",
        "    command=$words[2]",
        "    shift words",
        "    ((CURRENT--))",
        "fi",
        "case $command in",
    ]
    for command in commands:
        specs = []
        for option in command["options"]:
            action = "_files" if takes_path(option) else ""
            if option["choices"]:
                action = f"_sequence compadd - {' '.join(option['choices'])}"
            summary = re.sub(r"[][:]", r"\\\g<0>", option["help"])
            flag, value = option["flag"], ""
            if option["argument"]:
                is_optional = option["argument"].startswith("[")
                flag += "=-" if needs_equals(option) else "="
                value = f"{':' * (1 + is_optional)}value:{action}"
            specs.append(quoted(f"*{flag}[{summary}]{value}"))
        files = f"{{compadd {CONFIGS}; _files}}" if takes_config(command) else "_files"
        lines.append(f"{command['name']}) _arguments {' '.join(specs)} '*:file:{files}' ;;")
    return "\n".join([*lines, "esac", ""])


def fish_quoted(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def fish_option(option: Option) -> str:
    spec = f"-l {option['flag'].removeprefix('--')} -d {fish_quoted(option['help'])}"
    if not option["argument"] or option["argument"].startswith("["):
        return spec
    if option["choices"]:
        return f"{spec} -x -a '(__gemmscope_items {' '.join(option['choices'])})'"
    return f"{spec} -r"


def fish(commands: list[Command]) -> str:
    lines = [
        f"# {NOTICE}",
        "function __gemmscope_command_is",
        "    set -l command (commandline -opc)[2]",
        f'    contains -- "$command" {" ".join(c["name"] for c in commands)}; or set command run',
        "    test $command = $argv[1]",
        "end",
        "# Offers each choice after the earlier items of a list.",
        "function __gemmscope_items",
        "    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' |",
        "        string replace -r -- '[^,]*$' '')",
        """    printf '%s\\n' "$before"$argv""",
        "end",
    ]
    for command in commands:
        name, summary = command["name"], fish_quoted(command["summary"])
        first_word = "test (count (commandline -opc)) = 1"
        lines.append(f"complete -c gemmscope -n '{first_word}' -f -a {name} -d {summary}")
        complete = f"complete -c gemmscope -n '__gemmscope_command_is {name}'"
        if takes_config(command):
            lines.append(f"{complete} -a '{CONFIGS}' -d 'a bundled config'")
        lines += [f"{complete} {fish_option(option)}" for option in command["options"]]
    return "\n".join([*lines, ""])


def between_marks(name: str, mark: str, text: str) -> str:
    """The file, with text in place of what is between its two marked lines."""
    before, _, after = re.split(f"^{re.escape(mark)}.*\n", (ROOT / name).read_text(), flags=re.M)
    close = " -->" if mark.startswith("<!--") else ""
    return f"{before}{mark} {NOTICE}{close}\n{text}{mark} ends here.{close}\n{after}"


def main() -> int:
    tables = json.loads(subprocess.run([sys.argv[1]], check=True, capture_output=True).stdout)
    commands, comment = tables["commands"], "<!-- Generated:"
    marked = {
        "docs/options.md": (comment, options_page(commands)),
        "docs/rows.md": (comment, fields_page(tables["fields"])),
        "docs/gemmscope.1": ('.\\" Generated:', man_page(commands)),
    }
    files = {name: between_marks(name, *parts) for name, parts in marked.items()}
    files |= {"completions/gemmscope.bash": bash(commands), "completions/_gemmscope": zsh(commands)}
    files["completions/gemmscope.fish"] = fish(commands)
    stale = [name for name, text in files.items() if (ROOT / name).read_text() != text]
    for name in stale:
        if "--check" in sys.argv:
            print(f"{name} is out of date; run `make docs`")
        else:
            (ROOT / name).write_text(files[name])
    return 1 if stale and "--check" in sys.argv else 0


if __name__ == "__main__":
    sys.exit(main())
