#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <pugixml.hpp>
#include <string>
#include <string_view>

struct zip;

/// A zip archive of XML files, which both kinds of workbook are.
namespace levin::formats {

/// Names come without the prefix of their namespace.
class XmlHandler {
 public:
  class Attributes {
   public:
    explicit Attributes(pugi::xml_node element) : element_(element) {}

    /// Empty if there is none.
    std::string_view operator[](std::string_view name) const;

    /// `fallback` if there is none, and -1 if it is no whole number.
    std::int64_t count(std::string_view name, std::int64_t fallback) const;

   private:
    pugi::xml_node element_;
  };

  virtual ~XmlHandler() = default;
  virtual void open(std::string_view name, const Attributes& attributes) = 0;
  virtual void close(std::string_view /*name*/) {}
  virtual void text(std::string_view /*text*/) {}
};

/// One file of an archive, in memory.
struct XmlPart {
  std::string bytes;
  pugi::xml_document tree;  ///< It points into the bytes.
};

class XmlArchive {
 public:
  /// `name` is for messages. Any fault, here or in a part, is an `InputError` with it.
  XmlArchive(const std::filesystem::path& file, std::string name);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }
  bool has(const std::string& part) const;

  std::unique_ptr<const XmlPart> load(const std::string& part) const;

  /// Gives the handler all of a part.
  void read(const std::string& part, XmlHandler& handler) const;

  [[noreturn]] void refuse_damage(std::string_view cause) const;

 private:
  std::string name_;
  std::int64_t size_ = 0;
  std::shared_ptr<zip> zip_;
};

/// Gives a handler an element and all below it, a step at a time.
class XmlWalk {
 public:
  XmlWalk(std::shared_ptr<const XmlPart> part, pugi::xml_node top)
      : part_(std::move(part)), top_(top), next_(top) {}

  /// False once the element has been closed.
  bool step(XmlHandler& handler);

  /// Of the whole part.
  double share_read() const;

 private:
  std::shared_ptr<const XmlPart> part_;
  pugi::xml_node top_;
  pugi::xml_node next_;
};

std::string_view local_name(pugi::xml_node element);

/// The first child of that name.
pugi::xml_node child_named(pugi::xml_node parent, std::string_view name);

}  // namespace levin::formats
