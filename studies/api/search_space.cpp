#include "lehr/search_space.h"

#include "search_spaces/space_parser.h"
#include "search_spaces/unvisited_points.h"
#include "studies/config/study_file.h"

namespace lehr {

struct SearchSpace::Impl {
  Space space;
};

SearchSpace::SearchSpace(const std::string& yaml) {
  const StudyFile file = StudyFile::from_text("the space", yaml);
  const Field root(file.get_tree());
  try {
    if (!root["space"].is_present())
      root["space"].throw_error("is missing; expected a map of parameters");
    impl_ = std::make_shared<Impl>(parse_space(root["space"], root["constraints"]));
    check_feasible(impl_->space, root["space"]);
  } catch (const FieldError& error) {
    throw InputError(file.format_error(error));
  }
}

Json SearchSpace::start() const {
  return impl_->space.decode_point(impl_->space.get_start_point());
}

Json SearchSpace::sample(std::uint64_t seed) const {
  Random random(seed);
  const std::optional<Point> point = UnvisitedPoints(impl_->space).sample_point(random);
  if (!point)
    throw InputError("random sampling found no point that satisfies `constraints`; relax them");
  return impl_->space.decode_point(*point);
}

bool SearchSpace::contains(const Json& params) const {
  const std::optional<Point> point = impl_->space.encode_params(params);
  return point && impl_->space.decode_point(*point).size() == params.size() &&
         !impl_->space.find_violation(*point);
}

}  // namespace lehr
