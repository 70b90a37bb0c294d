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
