// The HTML report, in a real browser.
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

std::string find_chromium() {
  const char* path = std::getenv("PATH");
  for (const std::string& folder : split(path != nullptr ? path : "", ':')) {
    for (const char* name : {"/chromium", "/chromium-browser", "/google-chrome"}) {
      if (access((folder + name).c_str(), X_OK) == 0) return folder + name;
    }
  }
  return "";
}

// Runs `steps` after the page's own script, and gives what they passed to say().
std::vector<std::string> said_in_browser(const std::string& page, std::string_view steps) {
  const std::string chromium = find_chromium();
  if (chromium.empty()) SKIP("no chromium on PATH, so the HTML report was not tested in a browser");
  const TempFolder folder;
  const std::string path =
      folder.write("page.html", cat(page, R"js(<script>{
    const said = [];
    const say = (value) => said.push(value);
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility()).map((each) => each.textContent).join(' ');
    const enter = (id, value) => {
      const field = document.getElementById(id);
      field.value = value;
      field.dispatchEvent(new Event('input', {bubbles: true}));
    };)js",
                                    steps, "document.body.textContent = ['', ...said, ''].join('~~');}</script>"));
  std::vector<std::string> words{chromium,
                                 "--headless",
                                 "--disable-gpu",
                                 "--disable-quic",
                                 "--no-first-run",
                                 "--disable-background-networking",
                                 "--disable-component-update",
                                 "--disable-sync",
                                 "--user-data-dir=" + folder.path("profile"),
                                 "--dump-dom",
                                 "file://" + path};
  if (geteuid() == 0) words.emplace_back("--no-sandbox");
  const Ran ran = run_command(words);
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  const std::vector<std::string> parts = split(ran.out, '~');
  std::vector<std::string> said;
  for (size_t i = 2; i + 1 < parts.size(); i += 2) said.push_back(parts[i]);
  return said;
}

}  // namespace

TEST_CASE("The page's matrix is coloured, can be filtered, and explains a cell") {
  const Ran ran = run_tensoropt({"report", "--target", "onnx", "--target", "webnn-strict", "--op",
                                 "Clip,Mish,Softmax,Transpose", "--format", "html"});
  const auto said = said_in_browser(ran.out, R"js(
    const rows = () => say(shown('#matrix tbody th'));
    rows();
    say(new Set([...document.querySelectorAll('#matrix td')].map((cell) => getComputedStyle(cell).backgroundColor)).size);
    enter('search', ' CLAMP'); rows(); say(shown('#count')); enter('search', '');
    enter('evidence', 'none'); rows(); enter('evidence', '');
    enter('verdict', 'no'); rows();
    document.querySelectorAll('fieldset input')[1].click(); rows(); say(shown('#matrix thead th'));
    document.querySelector('td.no').click(); say(shown('#detail'));
    say(performance.getEntriesByType('resource').length);)js");
  CHECK(said == std::vector<std::string>{
                    "Clip Mish Softmax Transpose", "3", "Clip", "1 of 4 operators", "Mish", "Softmax Transpose",
                    "Softmax", "operator onnx",
                    "Softmax on onnx: no\nneeds an axis\nEvidence: documented, ONNX 1.22 operator schemas", "0"});
}

TEST_CASE("Markup in a model's names is text in the page") {
  const Ran ran = run_tensoropt({"report", "-", "--target", "no-scalars", "--format", "html"},
                                at_opset(18, R"(g (float x) => (float y) { ["</td><img id=planted>"] y = Relu(x) })"));
  const auto said = said_in_browser(ran.out, R"js(
    say(document.getElementById('planted') === null);
    say(shown('section td').includes('</td><img id=planted>'));)js");
  CHECK(said == std::vector<std::string>{"true", "true"});
}

TEST_CASE("The page says where a model runs and why, and colours each operator by that") {
  const TempFolder folder;
  const Ran ran = run_tensoropt(
      {"report", "-", "--format", "html", "--target", folder.write("stuck.toml", "ops.Atan.absent = true"), "--target",
       "onnx", "--target", folder.write("cured.toml", "ops.Neg.absent = true"), "--target",
       folder.write("silent.toml", "unlisted = 'unknown'\n[ops.Neg]")},
      at_opset(18, "g (float[2] x) => (float[2] y) { n = Neg(x) y = Atan(n) }"));
  const auto said = said_in_browser(ran.out, R"js(
    say(shown('#glance dt, #glance a'));
    say([...document.querySelectorAll('#legality td')].map((cell) => cell.className).join(' '));
    say(shown('#target-0 summary').includes('absent (Atan)'));
    say(shown('#target-0 li'));
    document.querySelector('#glance .no a').click(); say(shown('#target-0 li').includes('Way out'));
    say(shown('#matrix tbody th'));
    document.querySelectorAll('nav button')[1].click(); say(shown('#matrix tbody th, #glance'));
    document.getElementById('with-scalars').click(); say(shown('#count'));)js");
  CHECK(said == std::vector<std::string>{
                    "Runs as it is onnx Runs after tensoropt cured Not known silent Does not run whole stuck",
                    "no yes yes partly yes yes repaired yes", "true", "", "true", "", "Atan Neg", "0 of 2 operators"});
}

TEST_CASE("With no target the page of a model has them all, and works by keyboard and at a phone's width") {
  const Ran ran = run_tensoropt({"report", source_path("testdata/pooling.onnx"), "--format", "html"});
  const auto said = said_in_browser(ran.out, R"js(
    const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    say(document.querySelectorAll('#glance a').length);
    const stops = document.querySelectorAll('#legality [tabindex="0"]');
    say(stops.length);
    stops[0].focus(); press('ArrowRight'); press('ArrowDown'); press('ArrowDown'); press('ArrowUp');
    say(`${document.activeElement.parentElement.rowIndex} ${document.activeElement.cellIndex}`);
    document.activeElement.click(); say(shown('#detail').includes(' on caffe2'));
    press('Escape'); say(shown('#detail'));
    document.documentElement.style.width = '320px';
    for (const each of document.querySelectorAll('details')) each.open = true;
    for (const button of document.querySelectorAll('nav button')) {
      button.click();
      say(document.body.scrollWidth <= document.body.clientWidth);
    })js");
  CHECK(said == std::vector<std::string>{cat(builtin_profile_names().size()), "1", "2 2", "true", "", "true", "true"});
}
