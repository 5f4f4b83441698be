def test_it_fails_with_no_daemon_and_after_a_failed_run_and_says_why(project):
    project.write("jobs.toml", '[jobs.backup]\ncommand = "false"\ncron = "@yearly"')

    def check():
        done = project.run("status", "--check", check=False)
        return done.returncode, done.stdout + done.stderr

    code, said = check()
    assert (code, "no daemon" in said) == (1, True)
    project.daemon()
    assert check()[0] == 0
    project.wait_for(project.client.trigger_schedule("backup"), "failed")
    code, said = check()
    assert (code, "'backup' failed" in said) == (1, True)
