// Finds the compiled form of a ty::Kernel that suits a call, and starts it.
#include <tilery/kernel.hpp>

#include "runtime/bad_index.hpp"
#include "runtime/kernel/launcher.hpp"
#include "runtime/message.hpp"
#include "runtime/once_map.hpp"

namespace tilery {

class detail::KernelState {
 public:
  std::string source;
  std::string entry;
  OnceMap<Specialization, KernelLauncher> launchers;
};

Kernel::Kernel(std::string source, std::string entry)
    : state_(std::make_shared<detail::KernelState>()) {
  if (source.find('\0') != source.npos || entry.find('\0') != entry.npos) {
    detail::throw_error(Error::Kind::value, "Kernel: the text has a zero byte; it must be UTF-8");
  }
  if (entry.empty()) detail::throw_error(Error::Kind::value, "Kernel: the entry is empty");
  // Compilers skip a byte-order mark only at the start of a file, where the source will not be.
  if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);
  state_->source = std::move(source);
  state_->entry = std::move(entry);
}

void Kernel::launch(const KernelOptions& options, std::span<const KernelArgument> arguments) const {
  const detail::Specialization form = detail::specialize(entry(), options, arguments);
  if (form.device.is_cuda()) detail::report_bad_index(form.device.index(), options.stream);
  const auto compile = [&] { return detail::make_launcher(source(), entry(), form); };
  state_->launchers.get(form, compile)(options, arguments);
}

const std::string& Kernel::source() const { return state_->source; }
const std::string& Kernel::entry() const { return state_->entry; }

}  // namespace tilery
