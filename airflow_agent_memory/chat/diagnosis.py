"""Tells from the model's last response, or from the run's error, why a reply did not finish."""

from __future__ import annotations

from pydantic_ai.exceptions import FallbackExceptionGroup, ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import ModelResponse

from airflow_agent_memory import settings
from airflow_agent_memory.agent.recording import describe_failure
from airflow_agent_memory.chat.endings import Ending
from airflow_agent_memory.core.conversations.cleaning import clean_text
from airflow_agent_memory.hooks.masker import mask

_MAX_REFUSAL_LENGTH = 500


def of_response(response: ModelResponse, content: str | None) -> Ending | None:
    """None if the provider gave no sign of trouble. ``content`` is the run's output, if it has one."""
    details = response.provider_details or {}
    if response.finish_reason == "length":
        message = "The reply was cut off at the model's length limit. Ask it to go on, or ask for less."
        return Ending.unfinished("length", message, content)
    # pydantic-ai reports a refusal as filtered content. The signs are OpenAI's, Anthropic's and Google's.
    if response.finish_reason == "content_filter":
        if "refusal" in details or details.get("finish_reason") == "refusal" or "block_reason" in details:
            words = clean_text(details.get("refusal") or "", _MAX_REFUSAL_LENGTH, mask)
            message = "The model declined to answer, so later turns leave this one out."
            return Ending.unfinished("refused", f"{message} It said: {words}" if words else message, content)
        message = "The reply was cut off by the provider's content filter. Try other words."
        return Ending.unfinished("content_filter", message, content)
    if response.finish_reason == "error":
        return Ending.unfinished("error", "The provider ended the reply with an error. Ask again.", content)
    # Bedrock ends every reply with a stop reason, and pydantic-ai takes a stream without one for complete.
    lacks_its_end = response.provider_name == "bedrock" and "finish_reason" not in details
    if response.state == "incomplete" or lacks_its_end:
        message = "The connection to the model was lost before the reply was complete. Ask again."
        return Ending.unfinished("connection_lost", message)
    return None


def of_error(error: BaseException) -> Ending:
    if isinstance(error, FallbackExceptionGroup):
        error = error.exceptions[-1]
    advice = f"The server's log has more; check {chat_connection()}. Your message is saved."
    if isinstance(error, ModelConnectionError) and not isinstance(error, ModelHTTPError):
        cause = "The connection to the model failed, or was lost before the reply was complete."
        return Ending.unfinished("connection_lost", f"{cause} {advice}")
    return Ending.unfinished("error", f"{describe_failure(error)} {advice}")


def chat_connection() -> str:
    return f"the connection {settings.chat_conn_id()!r} ({settings.chat_conn_id})"
