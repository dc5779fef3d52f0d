"""Sessions in which work is done, at chosen times."""

from datetime import datetime

from kenning import folders
from kenning.records import Conversation, Message, ToolCall, milliseconds


def ran(command, code=0, output=""):
    """As DSH records it."""
    printed = f"{output}\n[exit code: {code}]" if code else output
    return ToolCall("c", "bash", {"command": command}, printed, "error" if code else "completed")


def edited(path):
    return ToolCall("c", "edit", {"file_path": path}, "Edited.", "completed")


def planned(**statuses):
    todos = [{"content": text.replace("_", " "), "status": status} for text, status in statuses.items()]
    return ToolCall("c", "todo_write", {"todos": todos}, "", "completed")


def work(api, folder, name, at, request, *steps, **about):
    """A request and then replies and tool calls, a second apart. `at` is an ISO time, or milliseconds."""
    time = at if isinstance(at, int) else milliseconds(datetime.fromisoformat(at))
    messages = [Message("user", request, time, f"{name} {time}")] if request else []
    for step in steps:
        time += 1000
        role, text, tools = ("assistant", step, []) if isinstance(step, str) else ("tool", "", [step])
        messages.append(Message(role, text, time, f"{name} {time}", tools))
    conversation = Conversation(name, about.pop("parent", None), messages, **about)
    api.memory.capture.keep(folder and folders.inspect(folder), conversation)
