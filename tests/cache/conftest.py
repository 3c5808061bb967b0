import pytest


@pytest.fixture
def pair(project):
    """`first` copies data.txt, and `second` upper-cases that."""
    project.write("data.txt", "abc\n")
    project.pipeline("""
        @ev.step()
        def first(text: File) -> File:
            return ev.sh("cat {text} {text} > {out}")

        @ev.step()
        def second(text: File) -> File:
            return ev.sh("tr a-z A-Z < {text} > {out}")

        @ev.pipeline
        def main():
            return {"out.txt": second(first(File("data.txt")))}
    """)
    project.run()
    return project
