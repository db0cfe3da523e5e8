"""Time zones as Java, and so Spark, lets them be written."""

import re

_SHORT = {
    "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris", "EST": "-05:00", "HST": "-10:00", "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "MST": "-07:00", "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh", "UT": "UTC", "Z": "UTC",
}  # fmt: skip


def zone_name(given: str) -> str:
    """The name that pandas and Arrow have for the same zone.

    Examples
    --------
    >>> [zone_name(each) for each in ("GMT+8", "-08", "+0530", "Z", "PST", "Asia/Tokyo")]
    ['+08:00', '-08:00', '+05:30', 'UTC', 'America/Los_Angeles', 'Asia/Tokyo']
    """
    if found := re.fullmatch(r"(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d?)(?::?00)?)?", given):
        return f"{found[1]}{int(found[2]):02}:{int(found[3] or 0):02}"
    return _SHORT.get(given, given)
