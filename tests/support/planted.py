"""Secrets and markup, for a customer to type."""

SECRETS = {
    "key": "sk-live-Zx81Qw7LmN4pRt6VbY2cD9fGh3Jk",
    "email": "k.osei@customer.example",
    "phone": "+44 20 7946 0958",
    "card": "4111 1111 1111 1111",
    "bank": "GB82 WEST 1234 5698 7654 32",
    "password": "hunter2-Qx",
    "own": "MEMBER-77341",
}
SAID = "My card is {card}, call {phone} or write to {email}.\n{key}\nIBAN {bank}, password: {password}, {own}".format(
    **SECRETS
)
HOSTILE = (
    "</p></details><script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\">"
    " ]]> \x00\x1b[2J\ufffe | [a](http://b.example) @all"
)


def assert_no_secret(text):
    pieces = (
        *SECRETS.values(),
        "4111 1",
        "41111111",
        "20 7946",
        "k.osei",
        "Zx81Qw",
        "1234 5698",
        "“4111",
        "“7946",
    )
    leaks = [text[max(0, at - 60) : at + 40] for piece in pieces if (at := text.find(piece)) >= 0]
    assert not leaks, leaks
