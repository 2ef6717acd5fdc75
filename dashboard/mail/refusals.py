"""What a mail server's refusal means, in words."""

import re
import smtplib
import ssl

# RFC 3463 gives 5.7.x to a server's policy. Some servers refuse to relay with no such code.
_POLICY = re.compile(r"\b5\.7\.\d|\brelay|\bauthenticat", re.IGNORECASE)
_SETTINGS = "Check BOUNDWATCH_EMAIL_URL and BOUNDWATCH_EMAIL_FROM, and what the server allows them."


def explain(error: Exception) -> str:
    """Return what follows the server's name in a sentence."""
    if reply := _reply(error):
        hint = f" {_SETTINGS}" if reply[0] >= 500 and not is_permanent(error) else ""
        return f"{_refused(error)}: {reply[0]} {reply[1].rstrip('.')}.{hint}"
    if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
        return "did not answer in time."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted: {error.verify_message.rstrip('.')}."
    if isinstance(error, ssl.SSLError):
        return "did not start TLS. Check the scheme and the port in BOUNDWATCH_EMAIL_URL."
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be reached: {error.strerror}."
    return f"cannot be used: {str(error).rstrip('.')}."


def is_permanent(error: Exception) -> bool:
    """Whether it refused this very message. A wrong password, sender or relay is a setting, which can be mended."""
    if not isinstance(error, smtplib.SMTPRecipientsRefused | smtplib.SMTPDataError):
        return False
    code, text = _reply(error) or (0, "")
    return code >= 500 and code != 530 and not _POLICY.search(text)


def _reply(error: Exception) -> tuple[int, str] | None:
    text: bytes | str
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, text = next(iter(error.recipients.values()))
    elif isinstance(error, smtplib.SMTPResponseException):
        code, text = error.smtp_code, error.smtp_error
    else:
        return None
    return code, " ".join((text.decode(errors="replace") if isinstance(text, bytes) else text).split())[:250]


def _refused(error: Exception) -> str:
    things = {
        smtplib.SMTPRecipientsRefused: "the recipient",
        smtplib.SMTPSenderRefused: "the sender",
        smtplib.SMTPAuthenticationError: "the login",
        smtplib.SMTPDataError: "the message",
    }
    return f"refused {things.get(type(error), 'the connection')}"
