"""Every address of the console, with the least role that may use it."""

from collections.abc import Callable

from driftline.console.access.accounts import Role
from driftline.console.views import (
    decision,
    groups,
    labellers,
    lists,
    overview,
    policy,
    review,
    search,
    sign_in,
)
from driftline.console.visit import Reply, Visit

View = Callable[[Visit], Reply]

ROUTES: list[tuple[str, str, Role | None, View]] = [
    ("GET", "/sign-in", None, sign_in.form),
    ("POST", "/sign-in", None, sign_in.by_password),
    ("GET", "/sign-in/openid", None, sign_in.to_provider),
    ("GET", "/sign-in/callback", None, sign_in.from_provider),
    ("POST", "/sign-out", Role.viewer, sign_in.sign_out),
    ("GET", "/", Role.viewer, overview.show),
    ("GET", "/download/labels", Role.viewer, overview.download_labels),
    ("GET", "/download/model", Role.admin, overview.download_model),
    ("GET", "/review", Role.moderator, review.show),
    ("POST", "/review/unskip", Role.moderator, review.unskip),
    ("GET", "/review/{place}", Role.moderator, review.show_again),
    ("POST", "/review/{place}", Role.moderator, review.answer),
    ("POST", "/review/{place}/change", Role.moderator, review.change),
    ("POST", "/review/{place}/skip", Role.moderator, review.skip),
    ("POST", "/review/{place}/renew", Role.moderator, review.renew),
    ("GET", "/decisions", Role.viewer, search.show),
    ("GET", "/decisions.csv", Role.viewer, search.export),
    ("GET", "/api/v1/decisions", Role.viewer, search.as_json),
    ("GET", "/decisions/{place}", Role.viewer, decision.show),
    ("POST", "/decisions/{place}", Role.moderator, decision.correct),
    ("GET", "/entities", Role.viewer, groups.show_all),
    ("GET", "/group", Role.viewer, groups.show),
    ("GET", "/group/label", Role.moderator, groups.ask_to_label),
    ("POST", "/group/label", Role.moderator, groups.label),
    ("GET", "/lists/add", Role.moderator, lists.ask_to_add),
    ("POST", "/lists/add", Role.moderator, lists.add),
    ("GET", "/list", Role.viewer, lists.show),
    ("POST", "/list/remove", Role.moderator, lists.remove),
    ("GET", "/labellers", Role.viewer, labellers.show),
    ("GET", "/labellers/held", Role.admin, labellers.ask_to_resolve),
    ("POST", "/labellers/held", Role.admin, labellers.resolve),
    ("GET", "/labellers/undo", Role.admin, labellers.dry_run),
    ("POST", "/labellers/undo", Role.admin, labellers.undo),
    ("POST", "/labellers/unblock", Role.admin, labellers.unblock),
    ("GET", "/policy", Role.viewer, policy.show),
    ("GET", "/policy/edit", Role.admin, policy.edit),
    ("POST", "/policy/edit", Role.admin, policy.try_draft),
    ("POST", "/policy/apply", Role.admin, policy.apply),
]
