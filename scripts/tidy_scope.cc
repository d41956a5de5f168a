// A clang-tidy plugin that keeps the other checks out of system headers. clang-tidy 19 spends two thirds of its time
// matching there, only to drop what it finds.

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>

#include <vector>

namespace {

namespace matchers = clang::ast_matchers;
namespace tidy = clang::tidy;

class SkipSystemHeaders final : public tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  // The unit is matched before the walk through it begins.
  void registerMatchers(matchers::MatchFinder* finder) override {
    finder->addMatcher(matchers::translationUnitDecl(), this);
  }

  void check(const matchers::MatchFinder::MatchResult& result) override {
    std::vector<clang::Decl*> ours;
    for (clang::Decl* declaration : result.Context->getTranslationUnitDecl()->decls()) {
      const clang::SourceLocation place = result.SourceManager->getExpansionLoc(declaration->getLocation());
      if (place.isValid() && !result.SourceManager->isInSystemHeader(place)) ours.push_back(declaration);
    }
    result.Context->setTraversalScope(ours);
  }
};

class Module final : public tidy::ClangTidyModule {
 public:
  void addCheckFactories(tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<SkipSystemHeaders>("sfumato-skip-system-headers");
  }
};

const tidy::ClangTidyModuleRegistry::Add<Module> kRegistration("sfumato", "Makes the other checks quicker.");

}  // namespace
