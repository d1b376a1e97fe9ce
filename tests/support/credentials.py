"""Made-up credentials, in the places where agents meet them. Each is built when a test runs."""

import base64
import json
import re
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def token(rng, length, alphabet=ALPHANUMERIC):
    return "".join(rng.choices(alphabet, k=length))


def _jwt(rng):
    claims = {"alg": "HS256"}, {"sub": token(rng, 9)}
    encoded = [base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in claims]
    return ".".join([*encoded, token(rng, 43)])


VALUES = {
    "key": lambda rng: token(rng, rng.choice([32, 40, 48])),
    "hex": lambda rng: token(rng, rng.choice([32, 40, 64]), "0123456789abcdef"),
    "base64": lambda rng: token(rng, 4) + token(rng, 36, ALPHANUMERIC + "+/"),
    "password": lambda rng: (
        token(rng, 7, string.ascii_letters) + rng.choice("!#%*") + token(rng, 3, "123456789")
    ),
    "short": lambda rng: token(rng, 10, string.ascii_letters) + token(rng, 2, string.digits),
    "line": lambda rng: token(rng, 1) + token(rng, 63, ALPHANUMERIC + "+/"),
    "jwt": _jwt,
    "openai": lambda rng: "sk-" + "proj-" + token(rng, 60),
    "github": lambda rng: "gh" + "p_" + token(rng, 36),
    "gitlab": lambda rng: "gl" + "pat-" + token(rng, 20),
    "stripe": lambda rng: "sk_" + "live_" + token(rng, 99),
    "aws": lambda rng: "AK" + "IA" + token(rng, 16, string.ascii_uppercase + string.digits),
    "hub": lambda rng: "hf" + "_" + token(rng, 34),
}
_BEGIN, _END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
FORMS = (
    "AWS_SECRET_ACCESS_KEY=«base64»",
    "export SMTP_PASSWORD='«password»'",
    "DB_PASS=«short»",
    "API_KEY_SEARCH=«key»",
    "DB_PASSWORD_READONLY=«password»",
    '{"name": "DB_PASSWORD", "value": "«short»"}',
    "api_key:\n  «key»",
    'API_KEYS = ["«key»"]',
    "https://example.org/v1/search?key=«hex»",
    "CREATE USER app WITH PASSWORD '«password»';",
    'get(address, auth=("app", "«password»"))',
    "echo app:«short» | chpasswd",
    "tracker login «hex»",
    "SLACK_BOT_TOKEN=«key» ./notify.sh",
    "aws_secret_access_key = «base64»",
    "aws configure set aws_secret_access_key «base64»",
    '{"client_secret": "«key»", "region": "north"}',
    '{"body": "{\\"password\\": \\"«short»\\"}"}',
    "  password: «password»",
    "- name: SEARCH_API_KEY\n  value: «hex»",
    'client = Client(api_key="«hex»", retries=3)',
    'const authToken: string = "«key»";',
    "os.environ['SERVICE_TOKEN'] = '«key»'",
    "define('DB_PASSWORD', '«password»');",
    "'secret' => '«key»',",
    "<password>«short»</password>",
    "$env:API_KEY = '«key»'",
    "ENV LICENSE_KEY «key»",
    "Server=db;User Id=app;Password=«short»;Encrypt=true",
    "**Password:** «password»",
    "The password is «short», as you asked.",
    "curl -H 'Authorization: Bearer «key»' https://api.example.org/me",
    'curl -H "X-Api-Key: «hex»" https://api.example.org/me',
    "Authorization: Basic «base64»",
    "Cookie: theme=dark; sessionid=«key»",
    "curl -u deploy:«short» https://example.org",
    "deploy --token «key» --force",
    "psql --password=«short» app",
    "mysql -u root -p«short» shop",
    "sshpass -p '«password»' ssh host",
    "echo «short» | sudo -S reboot",
    "machine example.org login deploy password «short»",
    "postgres://app:«short»@db.example.org/app",
    "redis://:«key»@cache:6379/0",
    "https://«hex»@git.example.org/app.git",
    "https://example.org/v1/search?q=pears&api_key=«hex»&page=2",
    "//registry.example.org/:_authToken=«key»",
    "It sent «jwt» along.",
    *(f"Found «{name}» in the log." for name in ("openai", "github", "gitlab", "stripe", "aws", "hub")),
    f"{_BEGIN}\n«line»\n«line»\n{_END}",
    f"     1\t{_BEGIN}\n     2\t«line»\n     3\t«line»\n     4\t{_END}",
    f"+{_BEGIN}\n+«line»\n+«line»\n+{_END}",
    f"-{_BEGIN}\n-«line»\n-«line»",
    f'{{"private_key": "{_BEGIN}\\n«line»\\n«line»\\n{_END}\\n"}}',
)


def plant(form, rng):
    """A text, the same text as it should be stored but for its numbers, and the credentials in it."""
    values = []

    def fill(found):
        values.append(VALUES[found[1]](rng))
        return values[-1]

    return re.sub(r"«(\w+)»", fill, form), re.sub(r"«\w+»", "[secret]", form), values


def unnumbered(text):
    return re.sub(r"\[(secret|user) \d+\]", r"[\1]", text)
