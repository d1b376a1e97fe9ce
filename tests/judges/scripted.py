from sidewise.judges.messages import ModelError


class Scripted:
    """A model that answers from a list, and keeps what it was asked."""

    concurrency = 1

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def ask(self, request, read, spent=None):
        self.requests.append(request)
        answer = self.answers.pop(0)
        if isinstance(answer, ModelError):
            raise answer
        if spent:
            spent.add("scripted", input_tokens=10, output_tokens=1)
        return read(answer)
