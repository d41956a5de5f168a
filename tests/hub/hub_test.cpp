#include "hub/hub.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "os/growing_file.h"
#include "support/fails.h"
#include "support/loopback_hub.h"
#include "support/temp_folder.h"

namespace sfumato::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::Fails;
using test::Tree;
using test::Trouble;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Words = std::vector<std::string>;

// From `git hash-object` of "hello\n", and `sha256sum` of "abc".
const std::string kHelloId = "ce013625030ba8dba906f756967f9e9ca394464a";
const std::string kAbcHash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const std::string kFile = "me/model/w.safetensors";
const std::string kFolder = "models--me--model/";

/// 1,000 bytes, no stretch of which is like another.
std::string weights() {
  std::string bytes;
  for (int number = 1000; number < 1250; ++number) bytes += std::to_string(number);
  return bytes;
}

/// As Stable Diffusion 1.5 is laid out. Each file holds its own name.
Tree pipeline(const Words& more = {}, const Words& without = {}) {
  Words paths = {"README.md",
                 "v1-5-pruned.safetensors",
                 "safety_checker/config.json",
                 "safety_checker/model.fp16.safetensors",
                 "scheduler/scheduler_config.json",
                 "text_encoder/config.json",
                 "text_encoder/model.safetensors",
                 "text_encoder/pytorch_model.bin",
                 "tokenizer/vocab.json",
                 "tokenizer/special_tokens_map.json",
                 "unet/config.json",
                 "unet/diffusion_pytorch_model.safetensors",
                 "unet/diffusion_pytorch_model.fp16.safetensors",
                 "unet/diffusion_pytorch_model.non_ema.safetensors",
                 "vae/config.json",
                 "vae/diffusion_pytorch_model.safetensors",
                 "vae/diffusion_pytorch_model.fp16.safetensors"};
  paths.insert(paths.end(), more.begin(), more.end());
  Tree tree{{"model_index.json", R"({"_class_name": "StableDiffusionPipeline", "unet": ["diffusers", "UNet"],
      "scheduler": ["diffusers", "PNDM"], "text_encoder": ["transformers", "CLIP"], "text_encoder_2": [null, null]})"}};
  for (const std::string& path : paths) tree[path] = path;
  for (const std::string& path : without) tree.erase(path);
  return tree;
}

class Hub : public testing::Test {
 protected:
  fs::path get(const std::string& name, Parts parts = Parts::All) const {
    return fetch(parse_name(name).value(), parts, settings, listener);
  }
  auto getting(const std::string& name) const {
    return [=, this] { get(name); };
  }

  /// Fetches the one file through `troubles`, and returns what was asked for on the way.
  Words survive(const std::vector<Trouble>& troubles) {
    fs::remove_all(cache / kFolder);
    server.upset("w.safetensors", troubles);
    EXPECT_EQ(cache.read(get(kFile)), weights());
    EXPECT_THAT(cache.files(), Not(Contains(HasSubstr("incomplete"))));
    return server.take_downloads();
  }

  Words weights_downloaded() {
    Words paths = server.take_downloads();
    std::erase_if(paths, [](const std::string& path) {
      return path.ends_with(".json") && path.find(".index.") == std::string::npos;
    });
    return paths;
  }

  void expect_nothing_usable() const {
    EXPECT_FALSE(exists(cache / kFolder / "snapshots"));
    EXPECT_FALSE(exists(cache / kFolder / "refs"));
  }

  test::LoopbackHub server;
  std::string commit = server.publish("me/model", {{"w.safetensors", weights()}});
  test::TempFolder cache;
  Settings settings{.endpoint = server.endpoint(), .cache = cache.path(), .first_wait = 1ms};
  Words warnings;
  Listener listener{.warning = [this](const std::string& text) { warnings.push_back(text); }};
};

TEST(Names, AreToldFromPaths) {
  EXPECT_EQ(parse_name("stabilityai/stable-diffusion-xl-base-1.0")->repository,
            "stabilityai/stable-diffusion-xl-base-1.0");
  EXPECT_EQ(parse_name("a/b/c d/e.safetensors")->file, "c d/e.safetensors");
  for (const char* path :
       {"", "model", "models/a.safetensors", "models/a.ckpt", "out/a.png", "/a/b", "./a", "../a", "a/b/", "a/b/c",
        "~/a", "a b/c", "a--b/c", "C:/a", "a/b/../c.safetensors", "a/b//c.safetensors", "a/b/..\\c.safetensors"}) {
    EXPECT_FALSE(parse_name(path)) << path;
  }
}

TEST_F(Hub, WritesTheLayoutOfHuggingfaceHub) {
  commit = server.publish("me/model",
                          {{"in/a b#%é.safetensors", "abc"}, {"in/a b#%é.yaml", "hello\n"}, {"b.yaml", "other"}});
  const fs::path snapshot = cache / kFolder / "snapshots" / commit;
  EXPECT_EQ(get("me/model/in/a b#%é.safetensors"), snapshot / "in/a b#%é.safetensors");
  EXPECT_EQ(read_symlink(snapshot / "in/a b#%é.safetensors"), "../../../blobs/" + kAbcHash);
  EXPECT_EQ(read_symlink(snapshot / "in/a b#%é.yaml"), "../../../blobs/" + kHelloId);
  EXPECT_EQ(cache.read(kFolder + "refs/main"), commit);
  EXPECT_TRUE(exists(cache / ".locks" / kFolder / (kAbcHash + ".lock")));
  EXPECT_EQ(server.take_downloads().size(), 2);
}

TEST_F(Hub, TakesOnlyWhatIsReadAndFp16WhereOffered) {
  server.publish("me/model", pipeline());
  get("me/model");
  EXPECT_THAT(server.take_downloads(),
              ElementsAre("model_index.json", "scheduler/scheduler_config.json", "text_encoder/config.json",
                          "tokenizer/special_tokens_map.json", "vae/config.json", "unet/config.json",
                          "text_encoder/model.safetensors", "vae/diffusion_pytorch_model.fp16.safetensors",
                          "unet/diffusion_pytorch_model.fp16.safetensors"));
  get("me/model");
  EXPECT_THAT(server.take_downloads(), IsEmpty());
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Hub, TakesOnlyThePartsAskedFor) {
  server.publish("me/model", pipeline());
  get("me/model", Parts::AllButVae);
  EXPECT_THAT(weights_downloaded(), ElementsAre(HasSubstr("text_encoder/"), HasSubstr("unet/")));
  server.publish("me/other", pipeline());
  get("me/other", Parts::Vae);
  EXPECT_THAT(weights_downloaded(), ElementsAre(HasSubstr("vae/")));
  server.publish("me/vae",
                 {{"config.json", "{}"}, {"diffusion_pytorch_model.safetensors", "a"}, {"sdxl_vae.safetensors", "b"}});
  get("me/vae", Parts::Vae);
  EXPECT_THAT(server.take_downloads(), ElementsAre("config.json", "diffusion_pytorch_model.safetensors"));
}

TEST_F(Hub, TakesASafetyCheckerUnlessItIsTurnedOff) {
  Tree tree = pipeline({"feature_extractor/preprocessor_config.json"});
  tree["model_index.json"].insert(1, R"("safety_checker": ["stable_diffusion", "StableDiffusionSafetyChecker"], )");
  server.publish("me/model", tree);
  settings.wants_safety_checker = false;
  const fs::path without = get("me/model");
  EXPECT_THAT(server.take_downloads(), Not(Contains(HasSubstr("safety_checker"))));

  settings.wants_safety_checker = true;
  settings.offline = true;
  EXPECT_EQ(get("me/model"), without);
  settings.offline = false;
  get("me/model");
  EXPECT_THAT(server.take_downloads(),
              ElementsAre("safety_checker/config.json", "feature_extractor/preprocessor_config.json",
                          "safety_checker/model.fp16.safetensors"));
}

TEST_F(Hub, TakesOneComponentOfAPipelineOrOfItsOwnRepository) {
  server.publish("me/model", pipeline());
  get("me/model", Parts::Unet);
  get("me/model", Parts::TextEncoder);
  EXPECT_THAT(weights_downloaded(), ElementsAre(HasSubstr("unet/"), HasSubstr("text_encoder/")));
  server.publish("me/clip", {{"config.json", "{}"}, {"model.safetensors", "a"}, {"pytorch_model.bin", "b"}});
  get("me/clip", Parts::TextEncoder2);
  EXPECT_THAT(weights_downloaded(), ElementsAre("model.safetensors"));
}

TEST_F(Hub, FindsTheOneThingThatARepositoryAddsToAModel) {
  const auto found = [&](const std::string& name, const Tree& tree) {
    const fs::path snapshot = cache / ("models--me--" + name) / "snapshots" / server.publish("me/" + name, tree);
    return get("me/" + name, Parts::Addition).lexically_relative(snapshot).string();
  };
  EXPECT_EQ(found("net", {{"config.json", "{}"}, {"diffusion_pytorch_model.bin", "a"}, {"net.pth", "b"}}), ".");
  EXPECT_EQ(found("word", {{"learned_embeds.bin", "a"}, {"learned_embeds-100.bin", "b"}}), "learned_embeds.bin");
  EXPECT_EQ(found("lora", {{"README.md", "a"}, {"ink.ckpt", "b"}, {"ink.safetensors", "c"}}), "ink.safetensors");
  EXPECT_THAT(([&] { found("two", {{"a.pt", "a"}, {"b.pth", "b"}}); }),
              Fails(Fault::Input, "Name one of its files: me/two/a.pt, me/two/b.pth."));
  EXPECT_EQ(cache.read(get("me/two/b.pth", Parts::Addition)), "b");
}

TEST_F(Hub, TakesPicklesOnlyWhereThereAreNoSafetensors) {
  const std::string stem = "unet/diffusion_pytorch_model";
  const Words pickles = {stem + "-00001-of-00002.bin", stem + "-00002-of-00002.bin", stem + ".bin.index.json",
                         "vae/diffusion_pytorch_model.fp16.bin"};
  server.publish("me/model", pipeline(pickles, {"text_encoder/model.safetensors", stem + ".safetensors",
                                                stem + ".fp16.safetensors"}));
  get("me/model");
  EXPECT_THAT(weights_downloaded(),
              ElementsAre("text_encoder/pytorch_model.bin", "vae/diffusion_pytorch_model.fp16.safetensors", pickles[0],
                          pickles[1], pickles[2]));
}

TEST_F(Hub, TakesShardsOnlyAsAWholeSet) {
  const std::string stem = "unet/diffusion_pytorch_model";
  const Words shards = {stem + ".fp16-00001-of-00002.safetensors", stem + ".fp16-00002-of-00002.safetensors",
                        stem + ".safetensors.index.fp16.json"};
  server.publish("me/model", pipeline(shards, {stem + ".fp16.safetensors"}));
  get("me/model", Parts::AllButVae);
  EXPECT_THAT(weights_downloaded(), ElementsAre(testing::_, shards[0], shards[1], shards[2]));
  server.publish("me/other", pipeline(shards, {stem + ".fp16.safetensors", shards[1]}));
  get("me/other", Parts::AllButVae);
  EXPECT_THAT(weights_downloaded(), ElementsAre(testing::_, stem + ".safetensors"));
}

TEST_F(Hub, KeepsToWhatIsCachedInAnyForm) {
  // Full precision, as diffusers takes by default: once with a link, and once as on a disk without links.
  commit = server.publish("me/model", pipeline());
  get("me/model/unet/diffusion_pytorch_model.safetensors");
  const std::string vae = "vae/diffusion_pytorch_model.safetensors";
  cache.write(kFolder + "snapshots/" + commit + "/" + vae, vae);
  server.take_downloads();
  get("me/model");
  EXPECT_THAT(weights_downloaded(), ElementsAre("text_encoder/model.safetensors"));
}

TEST_F(Hub, AnUpdateFetchesOnlyWhatChanged) {
  Tree tree = pipeline();
  server.publish("me/model", tree);
  const fs::path before = get("me/model");
  tree["vae/diffusion_pytorch_model.fp16.safetensors"] = "better";
  commit = server.publish("me/model", tree);
  server.upset("vae/diffusion", {Trouble::Forbidden});
  EXPECT_EQ(get("me/model"), before);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cached copy")));

  server.take_downloads();
  EXPECT_EQ(get("me/model").filename(), commit);
  EXPECT_THAT(server.take_downloads(), ElementsAre("vae/diffusion_pytorch_model.fp16.safetensors"));
}

TEST_F(Hub, ReplacesACachedFileThatWasCutShort) {
  fs::resize_file(get(kFile), 10);
  EXPECT_EQ(cache.read(get(kFile)), weights());
}

TEST_F(Hub, OfflineAsksNothingAndNeedsAWholeCopy) {
  server.publish("me/model", pipeline());
  const fs::path folder = get("me/model");
  const size_t requests = server.requests().size();
  settings.offline = true;
  EXPECT_EQ(get("me/model"), folder);
  fs::remove(folder / "scheduler/scheduler_config.json");
  EXPECT_THAT(getting("me/model"), Fails(Fault::Input, "unset HF_HUB_OFFLINE"));
  EXPECT_THAT(getting("me/other"), Fails(Fault::Input, "me/other is not a file or folder here"));
  EXPECT_EQ(server.requests().size(), requests);
}

TEST_F(Hub, DoesNotWaitForAFailingHubWhenItHasACopy) {
  const fs::path file = get(kFile);
  const size_t requests = server.requests().size();
  server.upset("/api/", {Trouble::Unavailable});
  EXPECT_EQ(get(kFile), file);
  EXPECT_EQ(server.requests().size(), requests + 1);
  EXPECT_EQ(warnings.size(), 1);
}

TEST_F(Hub, SurvivesABadConnection) {
  const std::string all = "w.safetensors";
  EXPECT_THAT(survive({Trouble::Drop, Trouble::Drop}), ElementsAre(all, all + " 500-", all + " 750-"));
  EXPECT_THAT(survive({Trouble::Drop, Trouble::IgnoreRange}), ElementsAre(all, all + " 500-"));
  EXPECT_THAT(survive({Trouble::Drop, Trouble::WrongRange}), ElementsAre(all, all + " 500-", all));
  EXPECT_THAT(survive({Trouble::Drop, Trouble::Unavailable}), ElementsAre(all, all + " 500-"));
  EXPECT_THAT(survive({Trouble::WrongBytes}), ElementsAre(all, all));
  EXPECT_THAT(survive({Trouble::ExtraBytes}), ElementsAre(all, all));
  EXPECT_THAT(survive({Trouble::LoginPage}), ElementsAre(all + " 13-", all));
  // Progress earns more tries.
  EXPECT_EQ(survive(std::vector(8, Trouble::Drop)).size(), 9);
  settings.timeout = 1s;
  EXPECT_THAT(survive({Trouble::Stall}), ElementsAre(all, all + " 500-"));
}

TEST_F(Hub, WaitsAsLongAsARateLimitAsksWithinReason) {
  server.upset("/tree/", {Trouble::LongRateLimit, Trouble::TooManyRequests});
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "Try again in 3600 s, or set HF_TOKEN"));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(cache.read(get(kFile)), weights());
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
}

TEST_F(Hub, ResumesInALaterRun) {
  std::vector troubles(7, Trouble::Unavailable);
  troubles.front() = Trouble::Drop;
  server.upset("w.safetensors", troubles);
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "HTTP 503"));
  expect_nothing_usable();

  Progress last;
  listener.progress = [&](const Progress& progress) { last = progress; };
  EXPECT_EQ(cache.read(get(kFile)), weights());
  EXPECT_THAT(server.take_downloads(), ElementsAre("w.safetensors", "w.safetensors 500-"));
  EXPECT_THAT(last, testing::FieldsAre(1000, 1000, 500));
}

TEST_F(Hub, NeverKeepsWrongBytes) {
  server.publish("me/model", {{"w.safetensors", "abc"}, {"w.yaml", "hello\n"}});
  for (const auto& [path, hash] : {std::pair{"w.yaml", kHelloId}, {"w.safetensors", kAbcHash}}) {
    server.upset(path, {Trouble::WrongBytes, Trouble::WrongBytes});
    EXPECT_THAT(getting(kFile),
                Fails(Fault::Environment, path + std::string(" arrived twice with the wrong checksum")));
    EXPECT_THAT(cache.files(), Not(Contains(HasSubstr("blobs/" + hash))));
  }
  const std::string partial = kFolder + "blobs/" + kAbcHash + ".incomplete";
  for (const char* left : {"x", "xyz", "far too long"}) {
    fs::remove_all(cache / kFolder);
    cache.write(partial, left);
    EXPECT_EQ(cache.read(get(kFile)), "abc");
  }
}

TEST_F(Hub, WaitsForAnotherProcessWithTheSameFile) {
  server.publish("me/model", {{"w.safetensors", "abc"}});
  auto other = std::make_unique<os::FileLock>(cache.write(".locks/" + kFolder + kAbcHash + ".lock", ""));
  ASSERT_TRUE(other->try_lock());
  listener.note = [&](const std::string& text) {
    if (!text.starts_with("Waiting")) return;
    cache.write(kFolder + "blobs/" + kAbcHash, "abc");
    other.reset();
  };
  EXPECT_EQ(cache.read(get(kFile)), "abc");
  EXPECT_THAT(server.take_downloads(), IsEmpty());
}

TEST_F(Hub, TheTokenStaysWithTheHub) {
  server.gate("me/model", "secret");
  server.rename("me/old", "me/model");
  EXPECT_THAT(getting(kFile),
              Fails(Fault::Input, "gated. Accept its terms at " + server.endpoint() + "/me/model, and set HF_TOKEN"));
  settings.token = "expired";
  EXPECT_THAT(getting(kFile), Fails(Fault::Input, "check that your token is valid"));
  settings.token = "secret";
  EXPECT_EQ(cache.read(get("me/old/w.safetensors")), weights());
  EXPECT_TRUE(server.requests().back().on_cdn);
  for (const test::SeenRequest& request : server.requests())
    EXPECT_FALSE(request.on_cdn && !request.authorization.empty());
}

TEST_F(Hub, SaysWhatToDoAboutARepositoryThatCannotBeUsed) {
  EXPECT_THAT(getting("me/typo"), Fails(Fault::Input, "Check the spelling; if it is private, set HF_TOKEN"));
  EXPECT_THAT(getting("runwayml/stable-diffusion-v1-5/v1-5-pruned.safetensors"),
              Fails(Fault::Input, "mirror: stable-diffusion-v1-5/stable-diffusion-v1-5/v1-5-pruned.safetensors"));
  EXPECT_THAT(cache.files(), IsEmpty());
  EXPECT_THAT(getting("me/model"), Fails(Fault::Input, "Name one of its files: me/model/w.safetensors."));
  EXPECT_THAT(getting("me/model/x.safetensors"), Fails(Fault::Input, "has no file x.safetensors. Name one"));
  server.publish("me/model", pipeline({}, {"text_encoder/model.safetensors", "text_encoder/pytorch_model.bin"}));
  EXPECT_THAT(getting("me/model"), Fails(Fault::Input, "no weights in text_encoder/"));
  Tree flux = pipeline();
  flux["model_index.json"] = R"({"_class_name": "FluxPipeline", "text_encoder": ["transformers", "CLIP"]})";
  server.publish("me/model", flux);
  EXPECT_THAT(getting("me/model"), Fails(Fault::Input, "\"FluxPipeline\", which is not supported"));
  EXPECT_THAT(weights_downloaded(), IsEmpty());
}

TEST_F(Hub, SaysWhatToDoAboutTheNetwork) {
  server.upset("/revision/", {Trouble::LoginPage, Trouble::Forbidden});
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "wants you to log in"));
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "refuses it (HTTP 403)"));
  server.upset("/revision/", std::vector(20, Trouble::RedirectLoop));
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "Too many redirects"));
  settings.endpoint = "file://" + cache.path().string();
  EXPECT_THAT(getting(kFile), Fails(Fault::Input, "HF_ENDPOINT is not a URL"));

  // A port of our own, on which nothing listens.
  const os::Descriptor closed(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  ASSERT_EQ(bind(closed.number(), reinterpret_cast<sockaddr*>(&address), length), 0);
  ASSERT_EQ(getsockname(closed.number(), reinterpret_cast<sockaddr*>(&address), &length), 0);
  const std::string host = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  settings.endpoint = "http://me:password@" + host;
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "cannot be fetched from http://" + host + " ("));
}

TEST_F(Hub, ChecksTheDiskFirst) {
  server.misreport("\"size\":1000", "\"size\":274877906944000");
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "me/model needs 256000.00 GiB in " + cache.path().string()));
  settings.cache = cache.write("a file", "");
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "Set HF_HUB_CACHE"));
  EXPECT_THAT(server.take_downloads(), IsEmpty());
}

TEST_F(Hub, NamesFromTheServerCannotLeaveTheCache) {
  settings.cache = cache / "a/b/c";
  commit = server.publish("me/model", {{"w.safetensors", "abc"}, {"../../../x.safetensors", "x"}});
  EXPECT_THAT(getting("me/model"), Fails(Fault::Input, "files: me/model/w.safetensors."));
  server.misreport(kAbcHash, "../../../" + kAbcHash.substr(9));
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "no checksum"));
  server.misreport(commit, "../../../" + commit.substr(9));
  EXPECT_THAT(getting(kFile), Fails(Fault::Environment, "names no commit"));
  EXPECT_THAT(cache.files(), IsEmpty());
}

/// Only reads settings, so nothing is ever sent to the default endpoint.
class Environment : public testing::Test {
 protected:
  Environment() {
    for (const char* name : {"HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME",
                             "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE",
                             "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DOWNLOAD_TIMEOUT"}) {
      unsetenv(name);
    }
    setenv("HOME", home.path().c_str(), 1);
  }

  static Settings with(const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    return settings_from_environment();
  }

  test::TempFolder home;
};

TEST_F(Environment, PlacesTheCacheAsHuggingfaceHubDoes) {
  EXPECT_EQ(settings_from_environment().cache, home / ".cache/huggingface/hub");
  EXPECT_EQ(with("XDG_CACHE_HOME", home / "x").cache, home / "x/huggingface/hub");
  EXPECT_EQ(with("HF_HOME", "~/hf").cache, home / "hf/hub");
  EXPECT_EQ(with("HUGGINGFACE_HUB_CACHE", "/old").cache, "/old");
  EXPECT_EQ(with("HF_HUB_CACHE", "/new").cache, "/new");
}

TEST_F(Environment, FindsTheToken) {
  home.write(".cache/huggingface/token", "\xEF\xBB\xBFsaved\r\n");
  EXPECT_EQ(settings_from_environment().token, "saved");
  EXPECT_EQ(with("HF_TOKEN_PATH", home.write("other", "moved\n")).token, "moved");
  EXPECT_EQ(with("HUGGING_FACE_HUB_TOKEN", "old").token, "old");
  EXPECT_EQ(with("HF_TOKEN", " new ").token, "new");
  EXPECT_THAT([] { with("HF_TOKEN", "two\nlines"); }, Fails(Fault::Input, "HF_TOKEN does not hold an access token"));
  EXPECT_EQ(with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").token, "");
}

TEST_F(Environment, ReadsTheRest) {
  EXPECT_EQ(settings_from_environment().endpoint, "https://huggingface.co");
  EXPECT_EQ(with("HF_ENDPOINT", "https://mirror.invalid/hub/").endpoint, "https://mirror.invalid/hub");
  EXPECT_EQ(with("HF_HUB_DOWNLOAD_TIMEOUT", "300").timeout, 300s);
  EXPECT_TRUE(with("TRANSFORMERS_OFFLINE", "yes").offline);
  EXPECT_FALSE(with("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(with("HF_HUB_OFFLINE", "True").offline);
}

}  // namespace
}  // namespace sfumato::hub
