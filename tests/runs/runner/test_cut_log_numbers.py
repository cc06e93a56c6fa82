"""A step's number is its last match in all the output, even where the log was cut."""


def test_a_number_that_the_log_leaves_out_still_counts(project):
    project.recipe(r"""
        matrix: {cuda: 12.9}
        steps:
          - run: echo size 7; echo took 900 ms; seq 400000; echo took 10 ms; seq 400000
            metrics: {ms: 'took (\d+) ms', size: 'size (\d+)'}
    """)
    project.variables["CUDABOX_LOG_LIMIT"] = "1MB"
    done = project.run()
    assert "took 10 ms" not in done.log()
    assert [each["value"] for each in done.cell["metrics"]] == [10, 7]
