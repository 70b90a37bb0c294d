// What a diagnosis found, for people, for programs and for a backend's makers.
#pragma once

#include "backends/diagnose/diagnosis.h"

namespace tensoropt {

struct DiagnosisReport {
  diagnosis::Diagnosis diagnosis;
  std::string backend;
  int64_t runs = 0;
  // Each is empty where nothing was written.
  std::vector<std::string> repro_folders;
  std::string output;
  std::string profile;
};

std::string diagnosis_text(const DiagnosisReport& report);
std::string diagnosis_json(const DiagnosisReport& report);
// Into a new folder in `parent`, which it returns.
std::string write_repro(const diagnosis::Fault& fault, const std::string& backend, const std::string& parent);

}  // namespace tensoropt
