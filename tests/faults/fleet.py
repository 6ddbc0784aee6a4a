"""The campaign's apps. Each is a process that reaches the store in its own way."""

from contextlib import closing
from dataclasses import dataclass

from tests.support.apps import App, install_release
from tests.support.relay import Relay


@dataclass
class Replica:
    name: str
    url: str
    process: App
    forks: bool = False
    weight: float = 1
    knows_ramps: bool = True


def two_of(apps, chance):
    [first] = chance.choices(apps, [app.weight for app in apps])
    others = [app for app in apps if app is not first]
    return [first, *chance.choices(others, [app.weight for app in others])]


def start_apps(stack, project, direct_url):
    """On PostgreSQL they have the app's role, and `project.url` is the pooler's."""
    log = stack.enter_context((project.folder / "apps.log").open("a"))

    def app(**options):
        return stack.enter_context(closing(App(log=log, **options)))

    direct = direct_url.replace("postgres@", "app@")
    pooled = project.url.replace("postgres@", "app@")
    release = install_release(project.folder / "release")
    apps = [
        Replica("the first release's hook", direct, app(release=release), knows_ramps=False),
        Replica("an app 120 s ahead", pooled, app(skew=120)),
        Replica("an app 20 s behind, which forks", pooled, app(skew=-20), forks=True),
    ]
    if project.on_postgres:
        far = stack.enter_context(closing(Relay(direct, delay=0.01))).url
        # Each of its writes keeps every driver waiting for a tenth of a second, so few targets have it.
        apps.append(Replica("an app 120 s behind and 10 ms away", far, app(skew=-120), weight=0.15))
    return apps
