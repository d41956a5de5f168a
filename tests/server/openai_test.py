"""/v1, through OpenAI's own client."""

import io

import openai
import pytest
from PIL import Image, ImageOps
from serving import QUICK_FLAGS, encoded, file_of, picture_in, pixels

QUICK = {"prompt": "a red heart", "size": "32x32", "extra_body": {"seed": 5, "steps": 2}}


@pytest.fixture
def client(server):
    checked = openai.DefaultHttpxClient(event_hooks={"response": [server.contract.check]})
    return openai.OpenAI(base_url=server.url + "/v1", api_key="unused", http_client=checked, max_retries=0)


def pixels_in(answer):
    return [pixels(picture_in(each.b64_json)) for each in answer.data]


def test_generations_are_the_command_lines(client, command_line):
    answer = client.images.generate(**QUICK, model="demo", n=2, response_format="b64_json", user="someone")
    assert pixels_in(answer) == list(map(pixels, command_line(*QUICK_FLAGS, "--count", 2)))
    assert [each.seed for each in answer.data] == [5, 6]


def test_a_prompt_is_enough(client):
    answer = client.images.generate(prompt="a blue square")
    assert (answer.model, answer.size) == ("demo", "128x128")
    assert "Steps: 20" in picture_in(answer.data[0].b64_json).text["parameters"]


def test_openais_names_mean_the_default_model(client):
    answer = client.images.generate(**QUICK, model="dall-e-3", quality="hd")
    assert '"dall-e-3" is OpenAI\'s, so demo draws in its place.' in answer.notes
    assert answer.warnings == ['quality "hd" is not supported, and has no effect.']
    with pytest.raises(openai.NotFoundError, match="The server has"):
        client.images.generate(**QUICK, model="sd15")
    assert [model.id for model in client.models.list()] == [client.models.retrieve("demo").id] == ["demo"]


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp"])
def test_urls_lead_to_the_file(server, client, kind):
    [url] = [each.url for each in client.images.generate(**QUICK, output_format=kind, response_format="url").data]
    file = server.call("GET", url.removeprefix(server.url))
    picture = Image.open(io.BytesIO(file.content))
    assert file.headers["Content-Type"] == picture.get_format_mimetype() == f"image/{kind}"
    assert [pixels(picture)] == pixels_in(client.images.generate(**QUICK, output_format=kind))
    server.get(url.removeprefix(server.url).replace(".", "0."), 404)


def test_edits_take_a_file_a_list_or_json(client, command_line, photo):
    expected = list(map(pixels, command_line(*QUICK_FLAGS, "-i", photo)))
    file = ("photo.png", file_of(photo))
    assert pixels_in(client.images.edit(**QUICK, image=file)) == expected
    assert pixels_in(client.images.edit(**QUICK, image=[file])) == expected
    reference = {"image_url": "data:image/png;base64," + encoded(photo)}
    assert pixels_in(client.images.edit(**QUICK, images=[reference])) == expected
    with pytest.raises(openai.BadRequestError, match="only one"):
        client.images.edit(**QUICK, image=[file, file])


def test_a_file_longer_than_the_parsers_buffer_comes_whole(client):
    noise = Image.merge("RGB", [Image.effect_noise((320, 320), 80) for _ in range(3)])
    assert len(file_of(noise)) > 200_000
    reference = {"image_url": "data:image/png;base64," + encoded(noise)}
    from_form = client.images.edit(**QUICK, image=("noise.png", file_of(noise)))
    assert from_form.data[0].b64_json == client.images.edit(**QUICK, images=[reference]).data[0].b64_json


def test_what_is_transparent_is_repainted(client, command_line, photo, mask):
    def with_hole(picture):
        picture = picture.copy()
        picture.putalpha(ImageOps.invert(mask))
        return picture

    flags = [*QUICK_FLAGS, "--mask", mask, "--strength", 1, "-i"]
    # The command line would take such a mask's opaque part.
    black = with_hole(Image.new("RGB", photo.size))
    masked = client.images.edit(**QUICK, image=file_of(photo), mask=file_of(black))
    assert pixels_in(masked) == list(map(pixels, command_line(*flags, photo)))
    holed = client.images.edit(**QUICK, image=file_of(with_hole(photo)))
    assert pixels_in(holed) == list(map(pixels, command_line(*flags, with_hole(photo))))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stream": True}, "stream true is not supported"),
        ({"background": "transparent"}, 'background "transparent" is not supported'),
        ({"output_format": "gif"}, 'output_format "gif" is not supported'),
        ({"size": "large"}, 'size is "large"'),
        ({"size": "4096x4096"}, "--max-pixels"),
        ({"n": 0}, "n 0 is out of range"),
        ({"n": 17}, "--max-batch"),
        ({"prompt": None}, "prompt is missing"),
    ],
)
def test_refusals_are_openais_errors(client, fields, message):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.images.generate(**QUICK | fields)
    assert message in refusal.value.body["message"]
