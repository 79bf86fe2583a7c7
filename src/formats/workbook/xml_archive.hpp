#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct zip;

/// A zip archive of XML files, which both kinds of workbook are. libzip and Expat read it as a stream.
namespace levin::formats {

/// Names come without the prefix of their namespace.
class XmlHandler {
 public:
  class Attributes {
   public:
    explicit Attributes(const char** pairs) : pairs_(pairs) {}

    /// Empty if there is none.
    std::string_view operator[](std::string_view name) const;

    /// `fallback` if there is none, and -1 if it is no whole number.
    std::int64_t count(std::string_view name, std::int64_t fallback) const;

   private:
    const char** pairs_;
  };

  virtual ~XmlHandler() = default;
  virtual void open(std::string_view name, const Attributes& attributes) = 0;
  virtual void close(std::string_view /*name*/) {}
  virtual void text(std::string_view /*text*/) {}
};

class XmlArchive {
 public:
  /// `name` is for messages. Any fault, here or in a part, is an `InputError` with it.
  XmlArchive(const std::filesystem::path& file, std::string name);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }
  bool has(const std::string& part) const;

  /// All of a part at once.
  void read(const std::string& part, XmlHandler& handler) const;

  [[noreturn]] void refuse_damage(std::string_view cause) const;

 private:
  friend class XmlPart;

  std::string name_;
  std::int64_t size_ = 0;
  std::shared_ptr<zip> zip_;
};

/// One file of an archive, which must outlive it.
class XmlPart {
 public:
  XmlPart(const XmlArchive& archive, const std::string& part, XmlHandler& handler);
  ~XmlPart();

  /// Gives the handler the next block. False once there is none left.
  bool read_on();

  double share_read() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levin::formats
