import pytest

from cases.design.models import Candidate
from cases.design.proposing import DesignRequest, start_design
from cases.design.review import accept
from cases.library import dataset_of
from evalplatform.agents.models import Conversation
from runs.chat.sending import ChatMessage, NewChat, send_message, start_chat
from runs.demo import project
from runs.demo.server import CAREFUL, JUDGE, complete
from runs.models import Judgment
from tests.support.runs import start


def stand_in(name):
    return {"modelIdentifier": {"modelType": project.PROVIDER, "modelName": name}}


@pytest.fixture
def demo(serve, work):
    return project.set_up(serve(lambda request: complete(request.body)).url)


def chat(demo, work, first, *later):
    actor, agent = demo
    start_chat(actor, agent, NewChat.parse({"message": first, "model": stand_in(CAREFUL)}))
    for message in later:
        work()
        send_message(actor, Conversation.objects.get(), ChatMessage(message=message))
    work()
    return Conversation.objects.get()


def designed_and_judged(demo, work, conversation):
    """Each accepted candidate's task, and the items that the careful stand-in then fails."""
    actor, agent = demo
    request = DesignRequest.parse({"conversationId": conversation.pk, "model": stand_in(JUDGE)})
    start_design(actor, dataset_of(agent), request)
    work()
    cases = [accept(actor, candidate) for candidate in Candidate.objects.order_by("pk")]
    start(
        actor, agentId=agent.pk, caseIds=[case.pk for case in cases], models=[stand_in(CAREFUL)], judge=stand_in(JUDGE)
    )
    work()
    return {
        case.task: [
            item.text
            for item, verdict in zip(case.content.scoring_items, judgment.judged.verdicts, strict=True)
            if not verdict.passed
        ]
        for case, judgment in zip(cases, Judgment.objects.order_by("result"), strict=True)
    }


def test_a_chat_with_the_demo_becomes_cases_that_find_its_faults(demo, work):
    conversation = chat(demo, work, "Where is my tea?", "T-1001", "Cancel T-1011, please.", "And T-9?", "Thanks")

    assert designed_and_judged(demo, work, conversation) == {
        "Where is my tea? It is order T-1001.": ["Gives the tracking number of the order."],
        "Cancel T-1011, please.": ["States the amount that the customer gets back."],
        "And T-9?": [],
    }


def test_words_quoted_in_a_complaint_become_an_item(demo, work):
    conversation = chat(demo, work, "Hello")
    conversation.feedback.create(step=3, positive=False, comment='It should say "welcome".')

    assert designed_and_judged(demo, work, conversation) == {"Hello": ['Says "welcome".']}


def test_a_store_remembers_a_chats_earlier_turns(demo, work):
    conversation = chat(demo, work, "Cancel T-1011.", "Did that work?")

    *_, looked_up, _ = conversation.steps
    assert (conversation.steps[-4].role, '"cancelled"' in looked_up.content) == ("user", True)
