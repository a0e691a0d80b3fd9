import subprocess


def test_bash_completes_commands_and_flags_whatever_the_config(landfall):
    (landfall.folder / "landfall.toml").write_text("broken")
    script = landfall.command("completions", "BASH").ok().stdout

    def complete(*words):
        asking = (
            f"COMP_WORDS=(landfall {' '.join(words)}); COMP_CWORD={len(words)}; "
            '_landfall landfall "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        )
        return subprocess.check_output(["bash"], input=f"{script}\n{asking}", text=True).split()

    assert complete("ser") == ["serve"]
    assert complete("serve", "--sched") == ["--schedule"]
